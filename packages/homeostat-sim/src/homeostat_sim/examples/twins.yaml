# Two copies of a tank on the same noise, one with a leak: every difference is the leak's doing.
seed: 4
duration: 8h
dt: 2s
lanes: 2
noise_keys: [0, 0]
units:
  - {id: LIC-41, template: level_loop, sp: 45}
exogenous:
  - {target: LIC-41.inflow, source: {kind: ou, mean: 24, std: 0.8, tau: 8min}}
interventions:
  - {at: 3h, target: LIC-41, fault: tank_leak, magnitude: 6, lanes: [1]}
output: {every: 30s}
expect:
  - {id: sound_tank_passes_all, kind: stat, signal: LIC-41.outflow, stat: mean, window: [5h, 8h], at_least: 23}
  - {id: leaky_tank_passes_less, kind: stat, lane: 1, signal: LIC-41.outflow, stat: mean, window: [5h, 8h], at_most: 21}
