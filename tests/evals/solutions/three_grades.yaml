seed: 1
duration: 20d
dt: 1min
units:
  - {id: TIC-101, template: temperature_loop}
regimes:
  A: {TIC-101.sp: 80}
  B: {TIC-101.sp: 88}
  C: {TIC-101.sp: 75}
plan:
  start: A
  production:
    - {at: 5d, to: B, over: 4h}
    - {at: 12d, to: C, over: 4h}
output: {every: 10min}
