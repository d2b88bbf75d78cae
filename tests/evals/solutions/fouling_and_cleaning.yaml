seed: 1
duration: 40d
dt: 1min
units:
  - {id: TIC-101, template: temperature_loop, sp: 80}
degradation:
  - {target: TIC-101, kind: fouling, rate: 0.01, t_ref: 80}
plan:
  maintenance:
    - {at: 20d, task: clean, target: TIC-101}
output: {every: 1h}
