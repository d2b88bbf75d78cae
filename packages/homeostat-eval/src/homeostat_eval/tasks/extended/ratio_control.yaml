id: ratio_control
title: Ratio control keeps a blend steady through a rate change
level: 4
prompt: |
  Simulate a blend under ratio control, with two flow loops (the library's flow_loop) and a mixer.

  FIC-101 is the main stream, in AUTO. Its setpoint is 40 m3/h, and from 1h ramps to 60 m3/h over 30min. Its upstream
  pressure wanders as an Ornstein-Uhlenbeck process with mean 0, standard deviation 0.3 bar and a correlation time of
  10min. No instrument measures the pressure.

  FIC-102 is the additive, in CAS throughout. Its remote setpoint is at every moment 0.25 times what the main
  stream's transmitter, FT-101, reads, with no filter.

  The two true flows enter the mixer MX-103 (mixer): the main stream as stream A, with a constant property of 0.5,
  and the additive as stream B, with a constant property of 8.

  Run for 3h and record every 10s. A step of 1s is a good choice.

  Both loops must start settled, with their outputs off their limits. The blend that leaves, MX-103.out, must stay
  between 1.8 and 2.2.

  The valves have no friction. Add no other unit, lane, instrument, alarm, wire, disturbance, change, fault, ageing or
  maintenance. The seed, the step, the tuning and the other parameters are yours to choose.
expect:
  - {id: length, kind: length, duration: 3h, every: 10s}
  - {id: main_loop, kind: unit, unit: FIC-101, template: flow_loop}
  - {id: additive_loop, kind: unit, unit: FIC-102, template: flow_loop}
  - {id: mixer, kind: unit, unit: MX-103, template: mixer}
  - {id: first_rate, kind: initial, target: FIC-101.sp, value: 40}
  - {id: rate_ramps, kind: change, target: FIC-101.sp, at: 1h, to: 60, over: 30min}
  - {id: pressure, kind: source, target: FIC-101.pressure, source: {kind: ou, mean: 0, std: 0.3, tau: 10min}, measured: false}
  - {id: additive_in_cascade, kind: initial, target: FIC-102.mode, value: CAS}
  - {id: ratio, kind: equation, signal: FIC-102.rsp, equals: 0.25 * main, inputs: {main: FT-101}}
  - {id: stream_a, kind: wire, target: MX-103.flow_a, from: FIC-101.cv}
  - {id: stream_b, kind: wire, target: MX-103.flow_b, from: FIC-102.cv}
  - {id: property_a, kind: initial, target: MX-103.prop_a, value: 0.5}
  - {id: property_b, kind: initial, target: MX-103.prop_b, value: 8}
  - {id: starts_on_setpoint, kind: feasible}
  - {id: blend_never_low, kind: stat, signal: MX-103.out, stat: min, at_least: 1.8}
  - {id: blend_never_high, kind: stat, signal: MX-103.out, stat: max, at_most: 2.2}
  - {id: nothing_else, kind: nothing_else}
