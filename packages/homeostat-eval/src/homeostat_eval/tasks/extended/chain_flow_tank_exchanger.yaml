id: chain_flow_tank_exchanger
title: A flow step travels through a tank to a heat exchanger
level: 4
prompt: |
  Simulate three units in a row:

  - the flow loop FIC-101 (the library's flow_loop), with a setpoint of 20 m3/h;
  - the tank LIC-301 (level_loop), with a setpoint of 50 %, whose inflow is the true flow of FIC-101;
  - the heat exchanger TIC-201 (heat_exchanger), with a setpoint of 60 degC, whose flow is the tank's outflow.

  At 2h the setpoint of FIC-101 steps, at once, to 30 m3/h, and stays there.

  Run for 6h and record every 30s. A step of 2s is a good choice.

  Every loop must start settled, with its output off its limits. From 5h on the plant must have taken up the step:
  the tank's outflow averages between 29 and 31, its true level between 45 and 55, and the exchanger's true
  temperature between 59 and 61.

  The loops stay in AUTO and their valves have no friction. Add no other unit, lane, instrument, alarm, wire,
  disturbance, change, fault, ageing or maintenance. The seed, the step, the tuning and the other parameters are
  yours to choose.
expect:
  - {id: length, kind: length, duration: 6h, every: 30s}
  - {id: flow_loop, kind: unit, unit: FIC-101, template: flow_loop}
  - {id: tank, kind: unit, unit: LIC-301, template: level_loop}
  - {id: exchanger, kind: unit, unit: TIC-201, template: heat_exchanger}
  - {id: flow_feeds_tank, kind: wire, target: LIC-301.inflow, from: FIC-101.cv}
  - {id: tank_feeds_exchanger, kind: wire, target: TIC-201.flow, from: LIC-301.outflow}
  - {id: flow_setpoint, kind: initial, target: FIC-101.sp, value: 20}
  - {id: level_setpoint, kind: initial, target: LIC-301.sp, value: 50}
  - {id: temperature_setpoint, kind: initial, target: TIC-201.sp, value: 60}
  - {id: starts_on_setpoint, kind: feasible}
  - {id: flow_steps, kind: change, target: FIC-101.sp, at: 2h, to: 30}
  - {id: outflow_follows, kind: stat, signal: LIC-301.outflow, stat: mean, window: [5h, 6h], at_least: 29, at_most: 31}
  - {id: level_recovers, kind: stat, signal: LIC-301.cv, stat: mean, window: [5h, 6h], at_least: 45, at_most: 55}
  - {id: temperature_recovers, kind: stat, signal: TIC-201.cv, stat: mean, window: [5h, 6h], at_least: 59, at_most: 61}
  - {id: nothing_else, kind: nothing_else}
