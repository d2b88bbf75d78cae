seed: 1
duration: 4h
dt: 1s
units:
  - {id: TIC-101, template: temperature_loop, sp: 80}
interventions:
  - {at: 1h, target: TIC-101.sp, value: 90}
output: {every: 10s}
