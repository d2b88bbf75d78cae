correct:
  a product, and properties from a regime:
    custom: [{id: wanted, op: product, inputs: {in0: FT-101, in1: 0.25}}]
    exogenous:
      - {target: FIC-101.pressure, source: {kind: ou, std: 0.3, tau: 10min}}
      - {target: FIC-102.rsp, from: wanted}
      - {target: MX-103.flow_a, from: FIC-101.cv}
      - {target: MX-103.flow_b, from: FIC-102.cv}
    regimes: {blend: {MX-103.prop_a: 0.5, MX-103.prop_b: 8}}
    plan: {start: blend}
wrong:
  the ratio to the true flow:
    custom: [{id: wanted, op: formula, formula: 0.25 * main, inputs: {main: FIC-101.cv}}]
  the ratio to the setpoint:
    custom: [{id: wanted, op: formula, formula: 0.25 * main, inputs: {main: FIC-101.sp}}]
  filtered:
    custom: [{id: wanted, op: first_order, K: 0.25, tau: 10s, inputs: {u: FT-101}}]
  two ramps in AUTO:
    units: [{id: FIC-101, template: flow_loop, sp: 40}, {id: FIC-102, template: flow_loop, sp: 10}, {id: MX-103, template: mixer}]
    interventions: [{at: 1h, target: FIC-101.sp, value: 60, over: 30min}, {at: 1h, target: FIC-102.sp, value: 15, over: 30min}]
