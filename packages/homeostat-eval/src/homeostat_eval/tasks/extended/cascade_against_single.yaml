id: cascade_against_single
title: A cascade copes with a sticky valve better than a single loop
level: 4
prompt: |
  Compare cascade control with a single loop, on two heat exchangers (the library's heat_exchanger) side by side.

  TIC-201 has no valve of its own: it is the outer loop of a cascade, and sets the setpoint of the steam flow loop
  FIC-202 (flow_loop), which stays in CAS. TIC-301 is a single loop that moves its own valve.

  Both exchangers get the very same inlet temperature, value for value. It wanders as an Ornstein-Uhlenbeck process
  with mean 25 degC, standard deviation 2 degC and a correlation time of 8h. No instrument measures it.

  Both setpoints start at 60 degC, and step at once to 64 degC at 3h. Before that, at 2h, each of the plant's two
  valves has a fault: it abruptly develops stiction of 12 % of its travel, which lasts to the end. Until then they have
  no friction.

  Run for 8h and record every 10s. A step of 2s is a good choice.

  Every loop must start settled, with its output off its limits. From 4h on, the standard deviation of the true
  temperature must be at most 0.18 in TIC-201, and at least 0.2 in TIC-301.

  The temperature loops stay in AUTO. Add no other unit, lane, instrument, alarm, wire, disturbance, change, fault,
  ageing or maintenance. The seed, the step, the tuning and the other parameters are yours to choose.
expect:
  - {id: length, kind: length, duration: 8h, every: 10s}
  - {id: outer_loop, kind: unit, unit: TIC-201, template: heat_exchanger, parameters: {cascade: FIC-202}}
  - {id: inner_loop, kind: unit, unit: FIC-202, template: flow_loop}
  - {id: single_loop, kind: unit, unit: TIC-301, template: heat_exchanger}
  - {id: inner_follows_outer, kind: initial, target: FIC-202.mode, value: CAS}
  - {id: inlet, kind: source, target: TIC-201.inlet_temp, source: {kind: ou, mean: 25, std: 2, tau: 8h}, measured: false}
  - {id: same_inlet, kind: equation, signal: TIC-301.inlet_temp, equals: inlet, inputs: {inlet: TIC-201.inlet_temp}}
  - {id: cascade_setpoint, kind: initial, target: TIC-201.sp, value: 60}
  - {id: single_setpoint, kind: initial, target: TIC-301.sp, value: 60}
  - {id: starts_on_setpoint, kind: feasible}
  - {id: cascade_steps, kind: change, target: TIC-201.sp, at: 3h, to: 64}
  - {id: single_steps, kind: change, target: TIC-301.sp, at: 3h, to: 64}
  - {id: cascade_valve_sticks, kind: fault, fault: valve_stiction, target: FIC-202, at: 2h, magnitude: 12}
  - {id: single_valve_sticks, kind: fault, fault: valve_stiction, target: TIC-301, at: 2h, magnitude: 12}
  - {id: cascade_is_calm, kind: stat, signal: TIC-201.cv, stat: std, window: [4h, 8h], at_most: 0.18}
  - {id: single_loop_cycles, kind: stat, signal: TIC-301.cv, stat: std, window: [4h, 8h], at_least: 0.2}
  - {id: nothing_else, kind: nothing_else}
