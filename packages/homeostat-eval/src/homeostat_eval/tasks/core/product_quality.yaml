id: product_quality
title: A mixer feeds a reactor through a grade change
level: 4
prompt: |
  Simulate a mixer, MX-101 (the library's mixer), that feeds a reactor, TIC-301 (the library's reactor). The
  reactor's `flow` is MX-101.flow, and its `ratio` is MX-101.out.

  A production plan has two grades. In the first, the reactor's setpoint is 80 degC and the mixer's `flow_b` is
  10 m3/h. At 5d a transition to the second begins, which ramps the setpoint to 86 degC and `flow_b` to 15 m3/h, both
  over 4h.

  Run for 10d and record every 10min. A step of 2min is a good choice.

  The loop must start settled, with its output off its limits, and not from cold: the true temperature is never
  below 65. Within 8h of the start of the transition it must come within 1 % of the new setpoint, and stay there for
  10min or more. The quality, TIC-301.q_product, must rise: its mean from 6d on is at least 0.1 above its mean
  before 5d. The lab, AT-301, must report it: from 6d on it reads 90 % to 110 % of the true quality on average.
  The blend must really act on the quality: the reactor's b is at least 0.1, and the transition moves MX-101.out by
  at least 0.01, as is so by default.

  The loop stays in AUTO and its valve has no friction. Add no other unit, lane, instrument, alarm, wire,
  disturbance, change, fault, ageing or maintenance. The seed, the step, the tuning, the other parameters and the
  names of the regimes are yours to choose.
expect:
  - {id: length, kind: length, duration: 10d, every: 10min}
  - {id: mixer, kind: unit, unit: MX-101, template: mixer}
  - {id: reactor, kind: unit, unit: TIC-301, template: reactor, parameters: {b: {at_least: 0.1}}}
  - {id: flow_is_wired, kind: wire, target: TIC-301.flow, from: MX-101.flow}
  - {id: ratio_is_wired, kind: wire, target: TIC-301.ratio, from: MX-101.out}
  - {id: first_setpoint, kind: initial, target: TIC-301.sp, value: 80}
  - {id: first_flow_b, kind: initial, target: MX-101.flow_b, value: 10}
  - {id: starts_on_setpoint, kind: feasible}
  - {id: second_setpoint, kind: change, target: TIC-301.sp, at: 5d, to: 86, over: 4h, by: transition}
  - {id: second_flow_b, kind: change, target: MX-101.flow_b, at: 5d, to: 15, over: 4h, by: transition}
  - {id: transition, kind: transition, at: 5d, over: 4h}
  - {id: it_settles, kind: settles, loop: TIC-301, within: 8h}
  - {id: not_from_cold, kind: stat, signal: TIC-301.cv, stat: min, at_least: 65}
  - {id: blend_moves, kind: shift, signal: MX-101.out, before: [0, 5d], after: [6d, 10d], absolute: true, at_least: 0.01}
  - {id: quality_rises, kind: shift, signal: TIC-301.q_product, before: [0, 5d], after: [6d, 10d], at_least: 0.1}
  - {id: lab_reports_it, kind: stat, signal: AT-301, per: TIC-301.q_product, stat: mean, window: [6d, 10d], at_least: 0.9, at_most: 1.1}
  - {id: nothing_else, kind: nothing_else}
