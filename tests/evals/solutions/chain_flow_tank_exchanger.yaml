seed: 1
duration: 6h
dt: 2s
units:
  - {id: FIC-101, template: flow_loop, sp: 20}
  - {id: LIC-301, template: level_loop, sp: 50}
  - {id: TIC-201, template: heat_exchanger, sp: 60}
exogenous:
  - {target: LIC-301.inflow, from: FIC-101.cv}
  - {target: TIC-201.flow, from: LIC-301.outflow}
interventions:
  - {at: 2h, target: FIC-101.sp, value: 30}
output: {every: 30s}
