id: three_grades
title: A production plan with three grades
level: 3
prompt: |
  Simulate a temperature loop, TIC-101 (the library's temperature_loop), that makes three grades under a production
  plan. The first grade has a setpoint of 80 degC. At 5d a transition to the second begins, at 88 degC, and at 12d one
  to the third, at 75 degC. Each transition ramps the setpoint over 4h.

  Run for 20d and record every 10min. A step of 1min is a good choice.

  The loop must start settled, with its output off its limits, and not from cold: the true temperature is never
  below 65. Within 8h of the start of each transition it must come within 1 % of the new setpoint, and stay there
  for 10min or more.

  The loop stays in AUTO and its valve has no friction. Add no other unit, lane, instrument, alarm, disturbance,
  change, fault, ageing or maintenance. The seed, the step, the tuning, the other parameters and the names of the
  regimes are yours to choose.
expect:
  - {id: length, kind: length, duration: 20d, every: 10min}
  - {id: temperature_loop, kind: unit, unit: TIC-101, template: temperature_loop}
  - {id: first_grade, kind: initial, target: TIC-101.sp, value: 80}
  - {id: starts_on_setpoint, kind: feasible}
  - {id: second_grade, kind: change, target: TIC-101.sp, at: 5d, to: 88, over: 4h, by: transition}
  - {id: third_grade, kind: change, target: TIC-101.sp, at: 12d, to: 75, over: 4h, by: transition}
  - {id: first_transition, kind: transition, at: 5d, over: 4h}
  - {id: second_transition, kind: transition, at: 12d, over: 4h}
  - {id: each_settles, kind: settles, loop: TIC-101, within: 8h}
  - {id: not_from_cold, kind: stat, signal: TIC-101.cv, stat: min, at_least: 65}
  - {id: nothing_else, kind: nothing_else}
