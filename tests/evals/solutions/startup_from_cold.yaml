seed: 1
duration: 12h
dt: 10s
init: none
units:
  - {id: TIC-101, template: temperature_loop, sp: 80}
output: {every: 1min}
