id: random_campaigns
title: A production plan drawn at random, with recurring calibration
level: 3
prompt: |
  Simulate a temperature loop, TIC-101 (the library's temperature_loop), under a random production plan. The
  scenario must state the rules of the plan, so that each seed draws its own.

  There are three regimes, named `low`, `mid` and `high`, with setpoints of 74, 80 and 88 degC. The plant starts in
  `mid`. After `low` always comes `mid`. After `mid` comes `high` in 80 % of cases, and `low` in 20 %. After `high`
  comes `low` in 70 % of cases, and `mid` in 30 %. The time from the start of one transition to the next is drawn anew
  each time, uniformly between 36h and 4d, and so is the time to the first. Each transition ramps over 2h.

  The transmitter TT-101 degrades: it drifts up by 0.05 % of its span each day. It is calibrated at 3d and every 10d
  after that, so at 13d and 23d.

  Run for 30d and record every 10min. A step of 2min is a good choice.

  The loop must start settled, with its output off its limits, and its reading must be within 0.5 of the setpoint on
  average.

  The loop stays in AUTO and its valve has no friction. Add no other unit, lane, instrument, alarm, disturbance,
  change, fault, ageing or maintenance. The seed, the step, the tuning and the other parameters are yours to choose.
expect:
  - {id: length, kind: length, duration: 30d, every: 10min}
  - {id: temperature_loop, kind: unit, unit: TIC-101, template: temperature_loop}
  - {id: first_setpoint, kind: initial, target: TIC-101.sp, value: 80}
  - {id: starts_on_setpoint, kind: feasible}
  - id: plan
    kind: campaigns
    regimes: {low: {TIC-101.sp: 74}, mid: {TIC-101.sp: 80}, high: {TIC-101.sp: 88}}
    start: mid
    next: {low: {mid: 1}, mid: {high: 0.8, low: 0.2}, high: {low: 0.7, mid: 0.3}}
    campaign: [36h, 4d]
    over: 2h
  - {id: drift, kind: degradation, degradation: sensor_drift, target: TT-101, rate: 0.05}
  - {id: first_calibration, kind: maintenance, task: calibrate, target: TT-101, at: 3d}
  - {id: second_calibration, kind: maintenance, task: calibrate, target: TT-101, at: 13d}
  - {id: third_calibration, kind: maintenance, task: calibrate, target: TT-101, at: 23d}
  - {id: follows_the_plan, kind: stat, signal: TT-101, minus: TIC-101.sp, stat: mean, at_least: -0.5, at_most: 0.5}
  - {id: nothing_else, kind: nothing_else}
