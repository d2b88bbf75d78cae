id: overlapping_faults
title: Three sensor faults overlap, and each ends in its own way
level: 3
prompt: |
  Simulate a temperature loop, TIC-101 (the library's temperature_loop), with a setpoint of 80 degC. Its transmitter,
  TT-101, has three faults, which overlap:

  - From 6h it abruptly reads 2 degC too high. That goes away by itself at 18h.
  - From 12h it drifts down at a steady rate, by 3 degC in all over 10h, and then stays that far off. A calibration at
    30h ends this.
  - From 16h its noise is abruptly 4 times as large. The calibration does not help; the sensor is replaced at 40h,
    with no gap in the readings.

  Run for 2d and record every 1min. A step of 10s is a good choice.

  The loop must start settled, with its output off its limits. The true temperature must average between 82.5 and
  83.5 from 24h to 30h, and between 79.5 and 80.5 from 40h on.

  The loop stays in AUTO and its valve has no friction. Add no other unit, lane, instrument, alarm, disturbance,
  change, fault, ageing or maintenance. The seed, the step, the tuning and the other parameters are yours to choose.
expect:
  - {id: length, kind: length, duration: 2d, every: 1min}
  - {id: temperature_loop, kind: unit, unit: TIC-101, template: temperature_loop}
  - {id: setpoint, kind: initial, target: TIC-101.sp, value: 80}
  - {id: starts_on_setpoint, kind: feasible}
  - {id: bias, kind: fault, fault: sensor_bias, target: TT-101, at: 6h, magnitude: 2, until: 18h}
  - {id: drift, kind: fault, fault: sensor_drift, target: TT-101, at: 12h, magnitude: -3, over: 10h, until: 30h}
  - {id: noise, kind: fault, fault: sensor_noise, target: TT-101, at: 16h, magnitude: 4, until: 40h}
  - {id: calibration, kind: maintenance, task: calibrate, target: TT-101, at: 30h}
  - {id: replacement, kind: maintenance, task: replace_sensor, target: TT-101, at: 40h}
  - {id: runs_hot, kind: stat, signal: TIC-101.cv, stat: mean, window: [24h, 30h], at_least: 82.5, at_most: 83.5}
  - {id: recovers, kind: stat, signal: TIC-101.cv, stat: mean, window: [40h, 2d], at_least: 79.5, at_most: 80.5}
  - {id: nothing_else, kind: nothing_else}
