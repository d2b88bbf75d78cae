# A PI loop with SIMC tuning on exp(-s)/s: a setpoint step in lane 0, a load step in lane 1.
duration: 100s
dt: 2ms
lanes: 2
custom:
  - {id: u, op: pid, Kc: 0.5, Ti: 8s, lo: -100, hi: 100, inputs: {pv: y}}
  - {id: load, op: schedule, value: 0}
  - {id: drive, op: sum, inputs: {in0: u, in1: load}}
  - {id: y, op: transfer_function, num: [1], den: [1, 0], delay: 1s, inputs: {u: drive}}
  - {id: error, op: formula, formula: abs(sp - y), inputs: {sp: u.sp, y: y}}
  - {id: iae, op: integrator, inputs: {u: error}}
interventions:
  - {at: 0, target: u.sp, value: 1, lanes: [0]}
  - {at: 0, target: load, value: 1, lanes: [1]}
output: {every: 0.1s, signals: [y, u, iae]}
expect:
  - {id: setpoint_iae, kind: stat, signal: iae, stat: max, at_least: 3.89, at_most: 3.96}
  - {id: load_iae, kind: stat, signal: iae, stat: max, lane: 1, at_least: 15.85, at_most: 16.15}
