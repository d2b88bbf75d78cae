seed: 1
duration: 12h
dt: 1s
units:
  - {id: FIC-101, template: flow_loop, sp: 50}
exogenous:
  - {target: FIC-101.pressure, source: {kind: ou, mean: 0, std: 0.3, tau: 10min}}
interventions:
  - {at: 6h, target: FIC-101, fault: valve_stiction, magnitude: 10, profile: step}
output: {every: 10s}
