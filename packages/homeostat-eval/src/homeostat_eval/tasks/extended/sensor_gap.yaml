id: sensor_gap
title: A loop runs for a day without its sensor
level: 3
prompt: |
  Simulate a temperature loop, TIC-101 (the library's temperature_loop), with a setpoint of 80 degC.

  Its feed temperature wanders as an Ornstein-Uhlenbeck process with mean 25 degC, standard deviation 3 degC and a
  correlation time of 2h. No instrument measures the feed temperature.

  The transmitter TT-101 is removed at 1d12h, and a new one is installed at 2d12h. In between there is no reading.

  Run for 3d and record every 5min. A step of 10s is a good choice.

  The loop must start settled, with its output off its limits, and not from cold. Until the sensor is removed, the
  true temperature is never below 65, and averages between 79 and 81. The feed must really act on it: Kd is at least
  0.1 and tau_d at most 2h, as they are by default.

  The loop stays in AUTO and its valve has no friction. Add no other unit, lane, instrument, alarm, disturbance,
  change, fault, ageing or maintenance. The seed, the step, the tuning and the other parameters are yours to choose.
expect:
  - {id: length, kind: length, duration: 3d, every: 5min}
  - {id: temperature_loop, kind: unit, unit: TIC-101, template: temperature_loop, parameters: {Kd: {at_least: 0.1}, tau_d: {at_most: 7200}}}
  - {id: setpoint, kind: initial, target: TIC-101.sp, value: 80}
  - {id: starts_on_setpoint, kind: feasible}
  - {id: feed, kind: source, target: TIC-101.feed_temp, source: {kind: ou, mean: 25, std: 3, tau: 2h}, measured: false}
  - {id: removed, kind: change, target: TT-101.installed, at: 1d12h, to: 0}
  - {id: installed, kind: change, target: TT-101.installed, at: 2d12h, to: 1}
  - {id: no_reading_between, kind: stat, signal: TT-101, stat: count, window: [1d12h, 2d12h], at_most: 0}
  - {id: not_from_cold, kind: stat, signal: TIC-101.cv, stat: min, window: [0, 1d12h], at_least: 65}
  - {id: temperature_is_held, kind: stat, signal: TIC-101.cv, stat: mean, window: [0, 1d12h], at_least: 79, at_most: 81}
  - id: nothing_else
    kind: nothing_else
    allow:
      - {what: remove_sensor, at: 1d12h}
      - {what: install_sensor, at: 2d12h}
      - {what: replace_sensor, at: 2d12h}
