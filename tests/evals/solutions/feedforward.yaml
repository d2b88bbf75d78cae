seed: 1
duration: 2d
dt: 10s
units:
  - {id: TIC-101, template: temperature_loop, sp: 80}
  - {id: TIC-102, template: temperature_loop, sp: 80}
custom:
  - {id: trim, op: formula, formula: -0.625 * (feed - 25), inputs: {feed: TT-100}}
exogenous:
  - {target: TIC-101.feed_temp, source: {kind: ou, mean: 25, std: 4, tau: 1h}}
  - {target: TIC-102.feed_temp, from: TIC-101.feed_temp}
  - {target: TIC-101.feedforward, from: trim}
instruments:
  - {tag: TT-100, measures: TIC-101.feed_temp, sensor: thermocouple, span: [-20, 70]}
output: {every: 1min}
