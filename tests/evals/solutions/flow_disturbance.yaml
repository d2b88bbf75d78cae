seed: 1
duration: 2h
dt: 1s
units:
  - {id: FIC-101, template: flow_loop, sp: 50}
exogenous:
  - {target: FIC-101.pressure, source: {kind: ou, mean: 0, std: 0.3, tau: 10min}}
output: {every: 10s}
