correct:
  an alias, a scale and other tuning:
    dt: 1s
    units:
      - {id: TIC-201, template: heat_exchanger, sp: 60, tuning: simc}
      - {id: LIC-301, template: level_loop, area: 3}
      - {id: FIC-101, template: flow_loop, sp: 20, cv: feed}
    exogenous:
      - {target: TIC-201.flow, from: LIC-301.outflow}
      - {target: LIC-301.inflow, from: feed}
      - {target: TIC-201.inlet_temp, source: {kind: constant, value: 25}}
    interventions: [{at: 2h, target: FIC-101.sp, action: scale, value: 1.5}]
wrong:
  the tank is bypassed:
    exogenous: [{target: LIC-301.inflow, from: FIC-101.cv}, {target: TIC-201.flow, from: FIC-101.cv}]
  fed by the setpoint:
    exogenous: [{target: LIC-301.inflow, from: FIC-101.sp}, {target: TIC-201.flow, from: LIC-301.outflow}]
  steps in place of wires:
    exogenous: null
    interventions:
      - {at: 2h, target: FIC-101.sp, value: 30}
      - {at: 2h, target: LIC-301.inflow, value: 30}
      - {at: 2h, target: TIC-201.flow, value: 30}
  the exchanger cannot keep up:
    units:
      - {id: FIC-101, template: flow_loop, sp: 20}
      - {id: LIC-301, template: level_loop}
      - {id: TIC-201, template: heat_exchanger, sp: 60, K: 0.45}
