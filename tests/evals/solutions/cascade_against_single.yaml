seed: 1
duration: 8h
dt: 2s
units:
  - {id: TIC-201, template: heat_exchanger, sp: 60, cascade: FIC-202}
  - {id: FIC-202, template: flow_loop}
  - {id: TIC-301, template: heat_exchanger, sp: 60}
exogenous:
  - {target: TIC-201.inlet_temp, source: {kind: ou, mean: 25, std: 2, tau: 8h}}
  - {target: TIC-301.inlet_temp, from: TIC-201.inlet_temp}
interventions:
  - {at: 2h, target: FIC-202, fault: valve_stiction, magnitude: 12, profile: step}
  - {at: 2h, target: TIC-301, fault: valve_stiction, magnitude: 12, profile: step}
  - {at: 3h, target: TIC-201.sp, value: 64}
  - {at: 3h, target: TIC-301.sp, value: 64}
output: {every: 10s}
