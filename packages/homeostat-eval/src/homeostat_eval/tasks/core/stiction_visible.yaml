id: stiction_visible
title: A valve starts to stick, and the output shows it
level: 2
prompt: |
  Simulate a flow loop, FIC-101 (the library's flow_loop), that holds a setpoint of 50 m3/h.

  Its upstream pressure wanders as an Ornstein-Uhlenbeck process with mean 0, standard deviation 0.3 bar and a
  correlation time of 10min. No instrument measures the pressure.

  At 6h the valve has a fault: it abruptly develops stiction of 10 % of its travel, which lasts to the end. Until then
  it has no friction.

  Run for 12h and record every 10s. A step of 1s is a good choice.

  The loop must start settled, with its output off its limits, and the pressure must really act on the flow: Kp is
  at least 1, as it is by default. The fault must be visible on the controller's output within 1h.

  The loop stays in AUTO. Add no other unit, lane, instrument, alarm, disturbance, change, fault, ageing or
  maintenance. The seed, the step, the tuning and the other parameters are yours to choose.
expect:
  - {id: length, kind: length, duration: 12h, every: 10s}
  - {id: flow_loop, kind: unit, unit: FIC-101, template: flow_loop, parameters: {Kp: {at_least: 1}}}
  - {id: setpoint, kind: initial, target: FIC-101.sp, value: 50}
  - {id: starts_on_setpoint, kind: feasible}
  - {id: pressure, kind: source, target: FIC-101.pressure, source: {kind: ou, mean: 0, std: 0.3, tau: 10min}, measured: false}
  - {id: stiction, kind: fault, fault: valve_stiction, target: FIC-101, at: 6h, magnitude: 10}
  - {id: output_shows_it, kind: visible, fault: valve_stiction, signal: FIC-101.out, within: 1h}
  - {id: nothing_else, kind: nothing_else}
