seed: 1
duration: 6h
dt: 1s
units:
  - {id: FIC-101, template: flow_loop, sp: 50}
exogenous:
  - {target: FIC-101.pressure, source: {kind: ou, mean: 0, std: 0.2, tau: 10min}}
interventions:
  - {at: 3h, target: FIC-101, fault: sensor_bias, magnitude: 3}
output: {every: 10s}
