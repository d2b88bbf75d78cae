seed: 1
duration: 30d
dt: 2min
units:
  - {id: TIC-101, template: temperature_loop}
regimes:
  low: {TIC-101.sp: 74}
  mid: {TIC-101.sp: 80}
  high: {TIC-101.sp: 88}
plan:
  start: mid
  production:
    next:
      low: {mid: 1}
      mid: {low: 0.2, high: 0.8}
      high: {low: 0.7, mid: 0.3}
    campaign: {uniform: [36h, 4d]}
    over: 2h
  maintenance:
    - {task: calibrate, target: TT-101, first: 3d, every: 10d}
degradation:
  - {target: TT-101, kind: sensor_drift, rate: 0.05}
output: {every: 10min}
