correct:
  a named, measured feed and a sum:
    instruments: null
    custom: [{id: trim, op: sum, weights: [-0.625], bias: 15.625, inputs: {in0: TT-100}}]
    exogenous:
      - {target: feed, source: {kind: ou, mean: 25, std: 4, tau: 60min}, measured: {tag: TT-100, span: [-20, 70]}}
      - {target: TIC-101.feed_temp, from: feed}
      - {target: TIC-102.feed_temp, from: feed}
      - {target: TIC-101.feedforward, from: trim}
wrong:
  the wrong sign:
    custom: [{id: trim, op: formula, formula: 0.625 * (feed - 25), inputs: {feed: TT-100}}]
  from the true value:
    custom: [{id: trim, op: formula, formula: -0.625 * (feed - 25), inputs: {feed: TIC-101.feed_temp}}]
  the other loop is detuned:
    units: [{id: TIC-101, template: temperature_loop}, {id: TIC-102, template: temperature_loop, Kc: 1}]
  both loops have it:
    exogenous:
      - {target: TIC-101.feed_temp, source: {kind: ou, mean: 25, std: 4, tau: 1h}}
      - {target: TIC-102.feed_temp, from: TIC-101.feed_temp}
      - {target: TIC-101.feedforward, from: trim}
      - {target: TIC-102.feedforward, from: trim}
