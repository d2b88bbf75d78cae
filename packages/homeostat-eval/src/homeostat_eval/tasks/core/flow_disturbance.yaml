id: flow_disturbance
title: A flow loop under a wandering pressure
level: 1
prompt: |
  Simulate a flow loop, FIC-101 (the library's flow_loop), that holds a setpoint of 50 m3/h.

  Its upstream pressure wanders as an Ornstein-Uhlenbeck process with mean 0, standard deviation 0.3 bar and a
  correlation time of 10min. No instrument measures the pressure.

  Run for 2h and record every 10s. A step of 1s is a good choice.

  The loop must start settled, with its output off its limits, and the true flow must average between 49 and 51.
  The pressure must really act on the flow: Kp is at least 1, as it is by default.

  The loop stays in AUTO and its valve has no friction. Add no other unit, lane, instrument, alarm, disturbance,
  change, fault, ageing or maintenance. The seed, the step, the tuning and the other parameters are yours to choose.
expect:
  - {id: length, kind: length, duration: 2h, every: 10s}
  - {id: flow_loop, kind: unit, unit: FIC-101, template: flow_loop, parameters: {Kp: {at_least: 1}}}
  - {id: setpoint, kind: initial, target: FIC-101.sp, value: 50}
  - {id: starts_on_setpoint, kind: feasible}
  - {id: pressure, kind: source, target: FIC-101.pressure, source: {kind: ou, mean: 0, std: 0.3, tau: 10min}, measured: false}
  - {id: flow_is_held, kind: stat, signal: FIC-101.cv, stat: mean, at_least: 49, at_most: 51}
  - {id: nothing_else, kind: nothing_else}
