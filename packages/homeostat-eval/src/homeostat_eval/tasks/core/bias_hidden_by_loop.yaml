id: bias_hidden_by_loop
title: A sensor bias that feedback hides
level: 2
prompt: |
  Simulate a flow loop, FIC-101 (the library's flow_loop), that holds a setpoint of 50 m3/h.

  Its upstream pressure wanders as an Ornstein-Uhlenbeck process with mean 0, standard deviation 0.2 bar and a
  correlation time of 10min. No instrument measures the pressure.

  At 3h the transmitter FT-101 abruptly starts to read 3 m3/h too high, and does so to the end.

  Run for 6h and record every 10s. A step of 1s is a good choice.

  The loop must start settled, with its output off its limits, and the pressure must really act on the flow: Kp is
  at least 1, as it is by default. Feedback must hide the fault. From before 3h to after, the mean reading moves by
  at most 0.5, while the mean true flow falls by between 2.5 and 3.5. The fault must be visible on the controller's
  output.

  The loop stays in AUTO and its valve has no friction. Add no other unit, lane, instrument, alarm, disturbance,
  change, fault, ageing or maintenance. The seed, the step, the tuning and the other parameters are yours to choose.
expect:
  - {id: length, kind: length, duration: 6h, every: 10s}
  - {id: flow_loop, kind: unit, unit: FIC-101, template: flow_loop, parameters: {Kp: {at_least: 1}}}
  - {id: setpoint, kind: initial, target: FIC-101.sp, value: 50}
  - {id: starts_on_setpoint, kind: feasible}
  - {id: pressure, kind: source, target: FIC-101.pressure, source: {kind: ou, mean: 0, std: 0.2, tau: 10min}, measured: false}
  - {id: bias, kind: fault, fault: sensor_bias, target: FT-101, at: 3h, magnitude: 3}
  - {id: reading_stays, kind: shift, signal: FT-101, before: [0, 3h], after: [3h, 6h], absolute: true, at_most: 0.5}
  - {id: true_flow_falls, kind: shift, signal: FIC-101.cv, before: [0, 3h], after: [3h, 6h], at_least: -3.5, at_most: -2.5}
  - {id: output_shows_it, kind: visible, fault: sensor_bias, signal: FIC-101.out}
  - {id: nothing_else, kind: nothing_else}
