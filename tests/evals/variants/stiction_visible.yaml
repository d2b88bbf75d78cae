correct:
  aimed at the valve, with over 0:
    units: [{id: FIC-101, template: flow_loop, Kc: 0.5, Ti: 8s}]
    interventions: [{at: 6h, target: FV-101, fault: valve_stiction, magnitude: 10, over: 0}]
  a ramp of one step:
    interventions: [{at: 6h, target: FIC-101, fault: valve_stiction, magnitude: 10, over: 1s}]
wrong:
  the default ramp:
    interventions: [{at: 6h, target: FIC-101, fault: valve_stiction, magnitude: 10}]
  sticky from the start:
    units: [{id: FIC-101, template: flow_loop, fs: 10, fd: 5}]
    interventions: null
  a changed parameter:
    interventions: [{at: 6h, target: FIC-101.valve.fs, value: 10}, {at: 6h, target: FIC-101.valve.fd, value: 5}]
  stuck:
    interventions: [{at: 6h, target: FIC-101, fault: valve_stuck}]
  a new valve:
    plan: {maintenance: [{at: 9h, task: replace_valve, target: FIC-101}]}
