seed: 1
duration: 2d
dt: 10s
units:
  - {id: TIC-101, template: temperature_loop, sp: 80}
interventions:
  - {at: 6h, target: TT-101, fault: sensor_bias, magnitude: 2, until: 18h}
  - {at: 12h, target: TT-101, fault: sensor_drift, magnitude: -3, over: 10h}
  - {at: 16h, target: TT-101, fault: sensor_noise, magnitude: 4}
plan:
  maintenance:
    - {at: 30h, task: calibrate, target: TT-101}
    - {at: 40h, task: replace_sensor, target: TT-101}
output: {every: 1min}
