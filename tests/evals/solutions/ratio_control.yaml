seed: 1
duration: 3h
dt: 1s
units:
  - {id: FIC-101, template: flow_loop, sp: 40}
  - {id: FIC-102, template: flow_loop, mode: CAS}
  - {id: MX-103, template: mixer}
custom:
  - {id: wanted, op: formula, formula: 0.25 * main, inputs: {main: FT-101}}
exogenous:
  - {target: FIC-101.pressure, source: {kind: ou, mean: 0, std: 0.3, tau: 10min}}
  - {target: FIC-102.rsp, from: wanted}
  - {target: MX-103.flow_a, from: FIC-101.cv}
  - {target: MX-103.flow_b, from: FIC-102.cv}
  - {target: MX-103.prop_a, source: {kind: constant, value: 0.5}}
  - {target: MX-103.prop_b, source: {kind: constant, value: 8}}
interventions:
  - {at: 1h, target: FIC-101.sp, value: 60, over: 30min}
output: {every: 10s}
