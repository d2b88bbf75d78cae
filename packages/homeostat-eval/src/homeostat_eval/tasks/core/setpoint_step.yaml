id: setpoint_step
title: A temperature loop follows a setpoint step
level: 1
prompt: |
  Simulate a temperature loop, TIC-101 (the library's temperature_loop), with a setpoint of 80 degC. At 1h the
  setpoint steps up by 10, at once, to 90 degC, and stays there.

  Run for 4h and record every 10s. A step of 1s is a good choice.

  The loop must start settled, with its output off its limits, and not from cold: the true temperature is never
  below 65. From 3h on it must average between 89 and 91.

  The loop stays in AUTO and its valve has no friction. Add no other unit, lane, instrument, alarm, disturbance,
  change, fault, ageing or maintenance. The seed, the step, the tuning and the other parameters are yours to choose.
expect:
  - {id: starts_on_setpoint, kind: feasible}
  - {id: the_setpoint_steps, kind: shift, signal: TIC-101.sp, before: [0, 1h], after: [1h, 4h], at_least: 10, at_most: 10}
  - {id: length, kind: length, duration: 4h, every: 10s}
  - {id: temperature_loop, kind: unit, unit: TIC-101, template: temperature_loop}
  - {id: first_setpoint, kind: initial, target: TIC-101.sp, value: 80}
  - {id: at_once_at_1h, kind: change, target: TIC-101.sp, at: 1h, to: 90}
  - {id: not_from_cold, kind: stat, signal: TIC-101.cv, stat: min, at_least: 65}
  - {id: temperature_follows, kind: stat, signal: TIC-101.cv, stat: mean, window: [3h, 4h], at_least: 89, at_most: 91}
  - {id: nothing_else, kind: nothing_else}
