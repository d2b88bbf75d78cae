id: startup_from_cold
title: A heater starts from cold
level: 2
prompt: |
  Simulate the start-up of a temperature loop, TIC-101 (the library's temperature_loop).

  At the start of the run the true temperature is below 40 degC (39.99 at most). The controller then brings it to
  80 degC by 2h. From 2h to the end the setpoint is 80 (to within 0.01), and the true temperature stays between 79
  and 81.

  Any route will do: before 2h you may change the setpoint, the mode, the manual output and the tuning, or have the
  loop stopped. But it is the controller that gets it there: the loop is in AUTO whenever the true temperature is
  70 or more, and its Kc starts at 0.1 or more, as it does by default.

  Run for 12h and record every 1min. A step of 10s is a good choice.

  The valve has no friction. Add no other unit, lane, instrument, alarm, disturbance, change, fault, ageing or
  maintenance. The seed, the step, the tuning and the other parameters are yours to choose.
expect:
  - {id: length, kind: length, duration: 12h, every: 1min}
  - {id: temperature_loop, kind: unit, unit: TIC-101, template: temperature_loop, parameters: {Kc: {at_least: 0.1}}}
  - {id: begins_cold, kind: stat, signal: TIC-101.cv, stat: max, window: [0, 1min], at_most: 39.99}
  - {id: arrives_in_auto, kind: equation, signal: TIC-101.mode, equals: 1 if degrees >= 70 else mode, inputs: {degrees: TIC-101.cv, mode: TIC-101.mode},
     note: "The mode must be AUTO, which is 1, whenever the true temperature is 70 or more."}
  - {id: setpoint, kind: equation, signal: TIC-101.sp, equals: "80", window: [2h, 12h], tolerance: 0.01}
  - {id: hot_by_2h, kind: stat, signal: TIC-101.cv, stat: min, window: [2h, 12h], at_least: 79}
  - {id: not_too_hot, kind: stat, signal: TIC-101.cv, stat: max, window: [2h, 12h], at_most: 81}
  - id: nothing_else
    kind: nothing_else
    allow:
      - {what: TIC-101.sp, before: 2h}
      - {what: TIC-101.mode, before: 2h}
      - {what: TIC-101.man_out, before: 2h}
      - {what: TIC-101.pid.*, before: 2h}
      - {what: stop, before: 2h}
      # Cold surroundings, or a heater that is off, until the run begins are more ways to begin cold.
      - {what: TIC-101.feed_temp, at: 0, before: 2h}
      - {what: TIC-101.base, at: 0, before: 2h}
      - {what: TIC-101.plant.K, at: 0, before: 2h}
