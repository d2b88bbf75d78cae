# A temperature loop sets the steam flow, whose own loop absorbs a drop in pressure.
seed: 6
duration: 5h
dt: 1s
units:
  - {id: TIC-61, template: heat_exchanger, sp: 58, cascade: FIC-62}
  - {id: FIC-62, template: flow_loop}
interventions:
  - {at: 1h, target: FIC-62.pressure, value: -3}
  - {at: 3h, target: TIC-61.sp, value: 62}
output: {every: 10s}
expect:
  - {id: valve_opens, kind: shift, signal: FV-62, before: [0, 1h], after: [2h, 3h], at_least: 14, at_most: 16}
  - {id: temperature_holds, kind: stat, signal: TIC-61.cv, stat: min, window: [1h, 3h], at_least: 57.5}
