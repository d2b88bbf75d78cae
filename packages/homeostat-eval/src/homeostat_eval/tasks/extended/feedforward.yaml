id: feedforward
title: Feedforward from a measured disturbance, beside a loop without it
level: 4
prompt: |
  Show what feedforward gains, on two temperature loops (the library's temperature_loop) side by side: TIC-101 and
  TIC-102, both with a setpoint of 80 degC. Both keep the library's tuning and gains: Kc 4, Ti 600s, no derivative
  action, K 0.8 and Kd 0.5.

  Both get the very same feed temperature, value for value. It wanders as an Ornstein-Uhlenbeck process with mean
  25 degC, standard deviation 4 degC and a correlation time of 1h. One thermocouple, TT-100, with a span of -20 to
  70 degC, measures it.

  Only TIC-101 has feedforward, which is static and works from that reading. It takes 0.625 % off the controller's
  output for each degree by which TT-100 reads above 25, and adds as much for each degree below.

  Run for 2d and record every 1min. A step of 10s is a good choice.

  Both loops must start settled, with their outputs off their limits. The standard deviation of the true temperature
  must be at most 0.1 in TIC-101, and at least 0.12 in TIC-102.

  The loops stay in AUTO and their valves have no friction. Add no other unit, lane, instrument, alarm, wire,
  disturbance, change, fault, ageing or maintenance. The seed, the step and the other parameters are yours to choose.
expect:
  - {id: length, kind: length, duration: 2d, every: 1min}
  - {id: first_loop, kind: unit, unit: TIC-101, template: temperature_loop, parameters: &kept {Kc: 4, Ti: 600s, Td: 0, K: 0.8, Kd: 0.5}}
  - {id: second_loop, kind: unit, unit: TIC-102, template: temperature_loop, parameters: *kept}
  - {id: first_setpoint, kind: initial, target: TIC-101.sp, value: 80}
  - {id: second_setpoint, kind: initial, target: TIC-102.sp, value: 80}
  - {id: starts_on_setpoint, kind: feasible}
  - {id: feed, kind: source, target: TIC-101.feed_temp, source: {kind: ou, mean: 25, std: 4, tau: 1h}}
  - {id: same_feed, kind: equation, signal: TIC-102.feed_temp, equals: feed, inputs: {feed: TIC-101.feed_temp}}
  - {id: feed_is_measured, kind: instrument, tag: TT-100, measures: TIC-101.feed_temp, sensor: thermocouple, span: [-20, 70]}
  - {id: feedforward, kind: equation, signal: TIC-101.feedforward, equals: -0.625 * (feed - 25), inputs: {feed: TT-100}}
  - {id: calm_with_it, kind: stat, signal: TIC-101.cv, stat: std, at_most: 0.1}
  - {id: restless_without, kind: stat, signal: TIC-102.cv, stat: std, at_least: 0.12}
  - {id: nothing_else, kind: nothing_else}
