id: interacting_tanks
title: Two interacting tanks, from their equations
level: 4
prompt: |
  Simulate two interacting tanks as one unit, TK-1, of a model of your own. It has the levels h1 and h2, in m, and the
  port `inflow`. Flows are in m3 per minute.

  The inflow enters the first tank, whose cross-section is 1.5 m2. From there a flow of 0.6 times the difference in
  level passes to the second, whose cross-section is 2.5 m2. The second drains at 0.3 times the square root of its
  level. The recorded levels must obey these balances to within 0.001 m per minute.

  The loop LIC-1 (the library's controller) holds TK-1.h2 by a pump: the inflow is 0.008 m3 per minute for each % of
  the valve position LV-1. Its transmitter LT-1 has an ideal sensor with a span of 0 to 4 m. The setpoint is 1 m, and at
  1h steps at once to 1.44 m.

  Run for 4h and record every 5s. A step of 5s is a good choice.

  The loop must start settled, with its output off its limits. Tune it so that from 3h on the second level stays
  between 1.43 and 1.45.

  The loop stays in AUTO and its valve has no friction. Add no other unit, lane, instrument, alarm, disturbance,
  change, fault, ageing or maintenance. The seed, the step and the model's name are yours to choose.
expect:
  - {id: length, kind: length, duration: 4h, every: 5s}
  - {id: tanks, kind: unit, unit: TK-1}
  - {id: controller, kind: unit, unit: LIC-1, template: controller}
  - {id: transmitter, kind: instrument, tag: LT-1, measures: TK-1.h2, sensor: ideal, span: [0, 4]}
  - {id: pump, kind: equation, signal: TK-1.inflow, equals: 0.008 * valve, inputs: {valve: LV-1}}
  - {id: first_balance, kind: equation, signal: TK-1.h1, rate: min, tolerance: 0.001,
     equals: (inflow - 0.6 * (h1 - h2)) / 1.5, inputs: {inflow: TK-1.inflow, h1: TK-1.h1, h2: TK-1.h2}}
  - {id: second_balance, kind: equation, signal: TK-1.h2, rate: min, tolerance: 0.001,
     equals: (0.6 * (h1 - h2) - 0.3 * sqrt(h2)) / 2.5, inputs: {h1: TK-1.h1, h2: TK-1.h2}}
  - {id: first_setpoint, kind: initial, target: LIC-1.sp, value: 1}
  - {id: starts_on_setpoint, kind: feasible}
  - {id: setpoint_steps, kind: change, target: LIC-1.sp, at: 1h, to: 1.44}
  - {id: level_not_low, kind: stat, signal: TK-1.h2, stat: min, window: [3h, 4h], at_least: 1.43}
  - {id: level_not_high, kind: stat, signal: TK-1.h2, stat: max, window: [3h, 4h], at_most: 1.45}
  - {id: nothing_else, kind: nothing_else}
