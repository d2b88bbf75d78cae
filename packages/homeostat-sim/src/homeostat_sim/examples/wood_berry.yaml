# The Wood-Berry distillation column: two PI loops that disturb each other, after a unit step of the top setpoint.
duration: 300min
dt: 0.5s
custom:                               # all values are deviations from the operating point
  - {id: reflux, op: pid, Kc: 0.375, Ti: 8.29min, lo: -100, hi: 100, inputs: {pv: top}}
  - {id: steam, op: pid, Kc: -0.075, Ti: 23.6min, lo: -100, hi: 100, inputs: {pv: bottom}}
  - {id: g11, op: fopdt, K: 12.8, tau: 16.7min, theta: 1min, inputs: {u: reflux}}
  - {id: g12, op: fopdt, K: -18.9, tau: 21min, theta: 3min, inputs: {u: steam}}
  - {id: g21, op: fopdt, K: 6.6, tau: 10.9min, theta: 7min, inputs: {u: reflux}}
  - {id: g22, op: fopdt, K: -19.4, tau: 14.4min, theta: 3min, inputs: {u: steam}}
  - {id: top, op: sum, inputs: {in0: g11, in1: g12}}
  - {id: bottom, op: sum, inputs: {in0: g21, in1: g22}}
  # The integral of the absolute error, in minutes.
  - {id: top_error, op: formula, formula: abs(sp - y) / 60, inputs: {sp: reflux.sp, y: top}}
  - {id: bottom_error, op: formula, formula: abs(y) / 60, inputs: {y: bottom}}
  - {id: top_iae, op: integrator, inputs: {u: top_error}}
  - {id: bottom_iae, op: integrator, inputs: {u: bottom_error}}
interventions:
  - {at: 0, target: reflux.sp, value: 1}
output: {every: 10s, signals: [top, bottom, reflux, steam, top_iae, bottom_iae]}
expect:
  - {kind: stat, signal: top_iae, stat: max, at_least: 4.52, at_most: 4.60}
  - {kind: stat, signal: bottom_iae, stat: max, at_least: 16.6, at_most: 16.9}
