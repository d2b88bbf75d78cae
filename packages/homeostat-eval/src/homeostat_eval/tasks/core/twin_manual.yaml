id: twin_manual
title: Twins on the same noise, one of them in manual
level: 3
prompt: |
  Simulate a temperature loop, TIC-101 (the library's temperature_loop), with a setpoint of 80 degC.

  Its feed temperature wanders as an Ornstein-Uhlenbeck process with mean 25 degC, standard deviation 3 degC and a
  correlation time of 2h. No instrument measures the feed temperature.

  Run 2 lanes that get exactly the same noise. In lane 0 the loop is in AUTO throughout. In lane 1 it is in MAN from
  the start to the end, with its output left where it was.

  Run for 24h and record every 10s. A step of 10s is a good choice.

  The loop must start settled, with its output off its limits, and not from cold. In lane 0 the true temperature is
  never below 65, and averages between 79 and 81. The feed must really act on it: Kd is at least 0.1 and tau_d at
  most 2h, as they are by default.

  The valve has no friction. Add no other unit, lane, instrument, alarm, disturbance, change, fault, ageing or
  maintenance. The seed, the step, the tuning and the other parameters are yours to choose.
expect:
  - {id: length, kind: length, duration: 24h, every: 10s}
  - {id: twins, kind: lanes, count: 2, same_noise: true}
  - {id: temperature_loop, kind: unit, unit: TIC-101, template: temperature_loop, parameters: {Kd: {at_least: 0.1}, tau_d: {at_most: 7200}}}
  - {id: setpoint, kind: initial, target: TIC-101.sp, value: 80}
  - {id: setpoint_of_the_twin, kind: initial, target: TIC-101.sp, value: 80, lane: 1}
  - {id: starts_on_setpoint, kind: feasible}
  - {id: feed, kind: source, target: TIC-101.feed_temp, source: &feed {kind: ou, mean: 25, std: 3, tau: 2h}, measured: false}
  - {id: feed_of_the_twin, kind: source, target: TIC-101.feed_temp, source: *feed, lane: 1}
  - {id: twin_is_in_manual, kind: initial, target: TIC-101.mode, value: MAN, lane: 1}
  - {id: its_output_stays, kind: stat, signal: TIC-101.out, stat: std, at_most: 0, lane: 1}
  - {id: not_from_cold, kind: stat, signal: TIC-101.cv, stat: min, at_least: 65}
  - {id: temperature_is_held, kind: stat, signal: TIC-101.cv, stat: mean, at_least: 79, at_most: 81}
  - {id: nothing_else, kind: nothing_else}
