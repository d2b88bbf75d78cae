id: manual_takeover
title: An operator takes a loop into manual for a while
level: 2
prompt: |
  Simulate a flow loop, FIC-101 (the library's flow_loop), with a setpoint of 50 m3/h.

  Its upstream pressure wanders as an Ornstein-Uhlenbeck process with mean 0, standard deviation 0.3 bar and a
  correlation time of 10min. No instrument measures the pressure.

  The loop starts in AUTO. At 2h an operator puts it in MAN and leaves the valve exactly where it was. At 3h30min the
  loop goes back to AUTO, for good.

  Run for 6h and record every 10s. A step of 1s is a good choice.

  The loop must start settled, with its output off its limits, and the pressure must really act on the flow: Kp is
  at least 1, as it is by default. Once the loop is back in AUTO, the true flow must average between 49 and 51.

  The valve has no friction. Add no other unit, lane, instrument, alarm, disturbance, change, fault, ageing or
  maintenance. The seed, the step, the tuning and the other parameters are yours to choose.
expect:
  - {id: length, kind: length, duration: 6h, every: 10s}
  - {id: flow_loop, kind: unit, unit: FIC-101, template: flow_loop, parameters: {Kp: {at_least: 1}}}
  - {id: setpoint, kind: initial, target: FIC-101.sp, value: 50}
  - {id: starts_on_setpoint, kind: feasible}
  - {id: pressure, kind: source, target: FIC-101.pressure, source: {kind: ou, mean: 0, std: 0.3, tau: 10min}, measured: false}
  - {id: into_manual, kind: change, target: FIC-101.mode, at: 2h, to: MAN}
  - {id: back_to_auto, kind: change, target: FIC-101.mode, at: 3h30min, to: AUTO}
  - {id: valve_stays, kind: stat, signal: FIC-101.out, stat: std, window: [2h, 3h30min], at_most: 0}
  - {id: flow_is_held_again, kind: stat, signal: FIC-101.cv, stat: mean, window: [3h30min, 6h], at_least: 49, at_most: 51}
  - {id: nothing_else, kind: nothing_else}
