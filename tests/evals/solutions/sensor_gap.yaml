seed: 1
duration: 3d
dt: 10s
units:
  - {id: TIC-101, template: temperature_loop, sp: 80}
exogenous:
  - {target: TIC-101.feed_temp, source: {kind: ou, mean: 25, std: 3, tau: 2h}}
plan:
  maintenance:
    - {at: 1d12h, task: remove_sensor, target: TT-101}
    - {at: 2d12h, task: install_sensor, target: TT-101}
output: {every: 5min}
