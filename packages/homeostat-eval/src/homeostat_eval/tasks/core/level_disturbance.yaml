id: level_disturbance
title: A tank with a wandering inflow
level: 1
prompt: |
  Simulate a tank whose level loop, LIC-101 (the library's level_loop), holds a setpoint of 60 %.

  The inflow wanders as an Ornstein-Uhlenbeck process with mean 20 m3/h, standard deviation 2 m3/h and a correlation
  time of 15min. No instrument measures the inflow.

  Run for 3h and record every 10s. A step of 1s is a good choice.

  The loop must start settled, with its output off its limits. The true level must average between 55 and 65, and
  never fall below 30.

  The loop stays in AUTO and its valve has no friction. Add no other unit, lane, instrument, alarm, disturbance,
  change, fault, ageing or maintenance. The seed, the step, the tuning and the other parameters are yours to choose.
expect:
  - {id: length, kind: length, duration: 3h, every: 10s}
  - {id: level_loop, kind: unit, unit: LIC-101, template: level_loop}
  - {id: setpoint, kind: initial, target: LIC-101.sp, value: 60}
  - {id: starts_on_setpoint, kind: feasible}
  - {id: inflow, kind: source, target: LIC-101.inflow, source: {kind: ou, mean: 20, std: 2, tau: 15min}, measured: false}
  - {id: level_is_held, kind: stat, signal: LIC-101.cv, stat: mean, at_least: 55, at_most: 65}
  - {id: never_runs_low, kind: stat, signal: LIC-101.cv, stat: min, at_least: 30}
  - {id: nothing_else, kind: nothing_else}
