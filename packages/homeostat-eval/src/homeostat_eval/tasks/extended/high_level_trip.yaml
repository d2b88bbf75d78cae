id: high_level_trip
title: An interlock saves a tank from overflowing
level: 4
prompt: |
  Simulate a tank that an interlock saves from overflowing.

  The flow loop FIC-101 (the library's flow_loop), with a setpoint of 20 m3/h, feeds its true flow into the tank
  LIC-301 (level_loop), whose setpoint is 50 %. At 1h the tank's outlet valve gets stuck where it is, for good. At 90min
  the setpoint of FIC-101 steps, at once, to 26 m3/h, so the tank fills.

  Two alarms watch the level's reading, LT-301:

  - LAH-301 rises above 70 %, with no delay and a deadband of 2. It only warns.
  - LAHH-301 rises once the reading has been above 85 % for 30s, and has a deadband of 5. It is an interlock, and
    shuts the feed at once by making two changes: FIC-101 goes to MAN, and its manual output to 0.

  Run for 4h and record every 10s. A step of 2s is a good choice.

  Both loops must start settled, in AUTO, with their outputs off their limits. The interlock must trip, so that from
  3h on the feed's true flow is at most 0.01, and the true level must never pass 95 %.

  The valves have no friction. Add no other unit, lane, instrument, alarm, wire, disturbance, change, fault, ageing or
  maintenance. The seed, the step, the tuning and the other parameters are yours to choose.
expect:
  - {id: length, kind: length, duration: 4h, every: 10s}
  - {id: flow_loop, kind: unit, unit: FIC-101, template: flow_loop}
  - {id: tank, kind: unit, unit: LIC-301, template: level_loop}
  - {id: flow_feeds_tank, kind: wire, target: LIC-301.inflow, from: FIC-101.cv}
  - {id: flow_setpoint, kind: initial, target: FIC-101.sp, value: 20}
  - {id: level_setpoint, kind: initial, target: LIC-301.sp, value: 50}
  - {id: starts_on_setpoint, kind: feasible}
  - {id: outlet_sticks, kind: fault, fault: valve_stuck, target: LIC-301, at: 1h}
  - {id: flow_steps, kind: change, target: FIC-101.sp, at: 90min, to: 26}
  - {id: warning, kind: alarm, alarm: LAH-301, signal: LT-301, above: 70, deadband: 2}
  - {id: interlock, kind: alarm, alarm: LAHH-301, signal: LT-301, above: 85, deadband: 5, delay: 30s,
     then: {FIC-101.mode: MAN, FIC-101.man_out: 0}}
  - {id: feed_is_shut, kind: stat, signal: FIC-101.cv, stat: max, window: [3h, 4h], at_most: 0.01}
  - {id: never_overflows, kind: stat, signal: LIC-301.cv, stat: max, at_most: 95}
  - {id: nothing_else, kind: nothing_else}
