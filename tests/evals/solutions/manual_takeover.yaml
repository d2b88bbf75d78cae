seed: 1
duration: 6h
dt: 1s
units:
  - {id: FIC-101, template: flow_loop, sp: 50}
exogenous:
  - {target: FIC-101.pressure, source: {kind: ou, mean: 0, std: 0.3, tau: 10min}}
interventions:
  - {at: 2h, target: FIC-101.mode, value: MAN}
  - {at: 3h30min, target: FIC-101.mode, value: AUTO}
output: {every: 10s}
