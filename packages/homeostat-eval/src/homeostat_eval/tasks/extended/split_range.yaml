id: split_range
title: Split-range heating and cooling of a vessel
level: 4
prompt: |
  Simulate a vessel that is first heated and then cooled, as one unit, R-1, of a model of your own. It has the
  temperature T, in degC, and the ports `steam`, `water` and `reaction`. With time in minutes:

      12 dT/dt = reaction + 0.4 steam - 0.02 water (T - 15) - 0.5 (T - 20)

  The recorded temperature must obey this to within 0.002 degC per minute.

  The loop TIC-1 (the library's controller) holds R-1.T at 60 degC. Its transmitter TT-1 has an ideal sensor with a
  span of 0 to 150 degC. Its valve position, TV-1, works in split range. As TV-1 goes from 0 to 50 %, `water` closes
  in a straight line from 100 to 0, with `steam` at 0. As it goes on to 100 %, `steam` opens in a straight line from 0
  to 100, with `water` at 0.

  The heat of reaction, `reaction`, is 0 at first. From 2h it ramps to 56 over 1h, and stays there.

  Run for 6h and record every 5s. A step of 5s is a good choice.

  The loop must start settled, with its output off its limits. Tune it so that the temperature never passes 66, and
  averages between 59.9 and 60.1 from 5h on.

  The loop stays in AUTO and its valve has no friction. Add no other unit, lane, instrument, alarm, disturbance,
  change, fault, ageing or maintenance. The seed, the step and the model's name are yours to choose.
expect:
  - {id: length, kind: length, duration: 6h, every: 5s}
  - {id: vessel, kind: unit, unit: R-1}
  - {id: controller, kind: unit, unit: TIC-1, template: controller}
  - {id: transmitter, kind: instrument, tag: TT-1, measures: R-1.T, sensor: ideal, span: [0, 150]}
  - {id: water, kind: equation, signal: R-1.water, equals: "100 * max(0, 50 - valve) / 50", inputs: {valve: TV-1}}
  - {id: steam, kind: equation, signal: R-1.steam, equals: "100 * max(0, valve - 50) / 50", inputs: {valve: TV-1}}
  - {id: heat_balance, kind: equation, signal: R-1.T, rate: min, tolerance: 0.002,
     equals: (reaction + 0.4 * steam - 0.02 * water * (T - 15) - 0.5 * (T - 20)) / 12,
     inputs: {T: R-1.T, steam: R-1.steam, water: R-1.water, reaction: R-1.reaction}}
  - {id: setpoint, kind: initial, target: TIC-1.sp, value: 60}
  - {id: starts_on_setpoint, kind: feasible}
  - {id: no_reaction_at_first, kind: initial, target: R-1.reaction, value: 0}
  - {id: reaction_ramps, kind: change, target: R-1.reaction, at: 2h, to: 56, over: 1h}
  - {id: never_too_hot, kind: stat, signal: R-1.T, stat: max, at_most: 66}
  - {id: temperature_recovers, kind: stat, signal: R-1.T, stat: mean, window: [5h, 6h], at_least: 59.9, at_most: 60.1}
  - {id: nothing_else, kind: nothing_else}
