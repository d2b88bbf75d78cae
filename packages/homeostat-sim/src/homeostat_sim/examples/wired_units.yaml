# A preheater feeds a vessel, and a measured inlet temperature disturbs both.
seed: 5
duration: 10h
dt: 5s
units:
  - {id: TIC-51, template: heat_exchanger, sp: 48}
  - {id: TIC-52, template: temperature_loop, sp: 95}
exogenous:
  - target: TIC-51.inlet_temp
    source: {kind: ou, mean: 18, std: 1.5, tau: 40min}
    measured: {tag: TT-50, span: [0, 50]}
  - {target: TIC-52.feed_temp, from: TIC-51.cv}
interventions:
  - {at: 4h, target: TIC-51.sp, value: 58, over: 30min}
output: {every: 1min}
expect:
  - {id: both_start_on_setpoint, kind: feasible}
  - {id: vessel_needs_less_heat, kind: shift, signal: TIC-52.out, before: [0, 4h], after: [7h, 10h], at_least: -7, at_most: -5.5}
