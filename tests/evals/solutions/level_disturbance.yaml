seed: 1
duration: 3h
dt: 1s
units:
  - {id: LIC-101, template: level_loop, sp: 60}
exogenous:
  - {target: LIC-101.inflow, source: {kind: ou, mean: 20, std: 2, tau: 15min}}
output: {every: 10s}
