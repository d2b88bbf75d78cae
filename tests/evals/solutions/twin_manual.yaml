seed: 1
duration: 24h
dt: 10s
lanes: 2
noise_keys: [0, 0]
units:
  - {id: TIC-101, template: temperature_loop, sp: 80}
exogenous:
  - {target: TIC-101.feed_temp, source: {kind: ou, mean: 25, std: 3, tau: 2h}}
interventions:
  - {at: 0, target: TIC-101.mode, value: MAN, lanes: [1]}
output: {every: 10s}
