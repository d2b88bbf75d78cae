# One flow loop, with a wandering supply pressure and a setpoint step.
seed: 1
duration: 90min
dt: 1s
units:
  - {id: FIC-11, template: flow_loop, sp: 35}
exogenous:
  - {target: FIC-11.pressure, source: {kind: ou, mean: 0, std: 0.4, tau: 5min}}
interventions:
  - {at: 40min, target: FIC-11.sp, value: 42}
output: {every: 5s}
expect:
  - {id: starts_on_setpoint, kind: feasible}
  - {id: follows_the_step, kind: stat, signal: FT-11, stat: mean, window: [45min, 90min], at_least: 41.5, at_most: 42.5}
