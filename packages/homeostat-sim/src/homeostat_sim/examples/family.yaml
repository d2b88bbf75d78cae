# A family for `homeostat dataset`: drawn plants, each with its own random plan, faults and repairs.
seed: 11
duration: 10d
dt: 20s
family: {plants: 20, histories: 2}
units:
  - id: TIC-101                       # preheats the feed
    template: heat_exchanger
    tuning: simc
    K: {uniform: [0.7, 0.9]}
    tau: {lognormal: {median: 6min, sigma: 0.2}}
    theta: {uniform: [40s, 80s]}
  - id: TIC-201                       # the reactor; the lab AT-201 samples its product
    template: reactor
    tuning: simc
    K: {uniform: [0.7, 0.9]}
    tau: {lognormal: {median: 12min, sigma: 0.2}}
    volume: {uniform: [10, 20]}
    lab_span: [0, 5]
exogenous:
  - {target: TIC-101.inlet_temp, source: {kind: ou, mean: 25, std: {uniform: [1, 3]}, tau: 4h}}
  - {target: TIC-201.feed_temp, from: TIC-101.cv}
  - target: TIC-201.flow
    source: {kind: ou, mean: 10, std: 0.5, tau: 6h}
    measured: {tag: FT-201, span: [0, 20], sensor: magnetic_flowmeter}
regimes:
  light: {TIC-201.sp: 76}
  heavy: {TIC-201.sp: 84}
plan:
  start: light
  production: {cycle: [light, heavy], campaign: {uniform: [2d, 4d]}, over: 3h}
  maintenance:
    - {task: calibrate, target: [TIC-101, TIC-201], every: 4d, jitter: {uniform: [-12h, 12h]}}
    - {task: replace_valve, target: [TIC-101, TIC-201], every: 7d, jitter: {uniform: [-1d, 1d]}}
    - {task: clean, target: [TIC-101, TIC-201], every: 8d}
faults:
  - target: [TIC-101, TIC-201]
    every: 5d
    after: 1d
    kinds: {sensor_bias: 2, sensor_drift: 2, valve_stiction: 2, fouling: 1}
    magnitude: {sensor_bias: {uniform: [1, 4]}, fouling: {uniform: [0.7, 0.9]}}
output: {every: 1min}
expect:
  - {id: starts_on_setpoint, kind: feasible}
