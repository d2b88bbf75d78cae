# A sensor that reads low for a while, hidden by feedback, and then a valve that sticks.
seed: 2
duration: 16h
dt: 1s
units:
  - {id: FIC-21, template: flow_loop, sp: 65}
exogenous:
  - {target: FIC-21.pressure, source: {kind: ou, mean: 0, std: 0.15, tau: 4min}}
interventions:
  - {at: 2h, target: FIC-21, fault: sensor_bias, magnitude: -4, until: 7h}
  - {at: 10h, target: FIC-21, fault: valve_stiction, magnitude: 7, profile: step}
output: {every: 5s}
expect:
  - {id: reading_stays, kind: shift, signal: FT-21, before: [0, 2h], after: [3h, 7h], absolute: true, at_most: 0.2}
  - {id: true_flow_rises, kind: shift, signal: FIC-21.cv, before: [0, 2h], after: [3h, 7h], at_least: 3.8, at_most: 4.2}
  - {id: output_shows_bias, kind: visible, fault: sensor_bias, signal: FIC-21.out, within: 45min}
  - {id: output_shows_stiction, kind: visible, fault: valve_stiction, signal: FIC-21.out, within: 45min}
