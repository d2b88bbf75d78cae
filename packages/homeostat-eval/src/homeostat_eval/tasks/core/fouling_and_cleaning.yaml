id: fouling_and_cleaning
title: A heater fouls, and is cleaned once
level: 3
prompt: |
  Simulate a temperature loop, TIC-101 (the library's temperature_loop), that holds a setpoint of 80 degC.

  Its heating surface degrades by fouling from the start: at that temperature it loses 1 % of its gain each day. It
  is cleaned once, at 20d, without a stop, and then fouls again.

  Run for 40d and record every 1h. A step of 1min is a good choice.

  The loop must start settled, with its output off its limits, and not from cold: the true temperature is never
  below 65, and averages between 79 and 81. The fouling must reach at least 19 % before the cleaning, and again
  before the end.

  The loop stays in AUTO and its valve has no friction. Add no other unit, lane, instrument, alarm, disturbance,
  change, fault, ageing or maintenance. The seed, the step, the tuning and the other parameters are yours to choose.
expect:
  - {id: length, kind: length, duration: 40d, every: 1h}
  - {id: temperature_loop, kind: unit, unit: TIC-101, template: temperature_loop}
  - {id: setpoint, kind: initial, target: TIC-101.sp, value: 80}
  - {id: starts_on_setpoint, kind: feasible}
  - {id: fouling, kind: degradation, degradation: fouling, target: TIC-101, rate: 0.01, t_ref: 80}
  - {id: cleaning, kind: maintenance, task: clean, target: TIC-101, at: 20d}
  - {id: fouls_before, kind: stat, signal: TIC-101.fouling, stat: max, window: [0, 20d], at_least: 0.19}
  - {id: fouls_again, kind: stat, signal: TIC-101.fouling, stat: max, window: [20d, 40d], at_least: 0.19}
  - {id: not_from_cold, kind: stat, signal: TIC-101.cv, stat: min, at_least: 65}
  - {id: temperature_is_held, kind: stat, signal: TIC-101.cv, stat: mean, at_least: 79, at_most: 81}
  - {id: nothing_else, kind: nothing_else}
