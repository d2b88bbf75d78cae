# A PI loop with SIMC tuning on exp(-s)/(4s + 1): a setpoint step in lane 0, a load step in lane 1.
duration: 100s
dt: 2ms
lanes: 2
custom:
  - {id: u, op: pid, Kc: 2, Ti: 4s, lo: -100, hi: 100, inputs: {pv: y}}
  - {id: load, op: schedule, value: 0}
  - {id: drive, op: sum, inputs: {in0: u, in1: load}}
  - {id: y, op: transfer_function, num: [1], den: [4, 1], delay: 1s, inputs: {u: drive}}
  - {id: error, op: formula, formula: abs(sp - y), inputs: {sp: u.sp, y: y}}
  - {id: iae, op: integrator, inputs: {u: error}}
interventions:
  - {at: 0, target: u.sp, value: 1, lanes: [0]}
  - {at: 0, target: load, value: 1, lanes: [1]}
output: {every: 0.1s, signals: [y, u, iae]}
expect:
  - {id: setpoint_iae, kind: stat, signal: iae, stat: max, at_least: 2.15, at_most: 2.19}
  - {id: load_iae, kind: stat, signal: iae, stat: max, lane: 1, at_least: 1.98, at_most: 2.02}
