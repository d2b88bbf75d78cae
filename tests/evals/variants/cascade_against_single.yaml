correct:
  one named inlet for both, and faults on the valves:
    exogenous:
      - {target: inlet, source: {kind: ou, mean: 25, std: 2, tau: 8h}}
      - {target: TIC-201.inlet_temp, from: inlet}
      - {target: TIC-301.inlet_temp, from: inlet}
    interventions:
      - {at: 2h, target: FV-202, fault: valve_stiction, magnitude: 12, over: 0}
      - {at: 2h, target: TV-301, fault: valve_stiction, magnitude: 12, over: 0}
    regimes: {hotter: {TIC-201.sp: 64, TIC-301.sp: 64}}
    plan: {production: [{at: 3h, to: hotter}]}
wrong:
  two inlets of one law:
    exogenous:
      - {target: TIC-201.inlet_temp, source: &law {kind: ou, mean: 25, std: 2, tau: 8h}}
      - {target: TIC-301.inlet_temp, source: *law}
  the inner loop is left in AUTO:
    units:
      - {id: TIC-201, template: heat_exchanger, sp: 60, cascade: FIC-202}
      - {id: FIC-202, template: flow_loop, mode: AUTO, sp: 58.33}
      - {id: TIC-301, template: heat_exchanger, sp: 60}
  a remote setpoint that heats nothing:
    units:
      - {id: TIC-201, template: heat_exchanger, sp: 60}
      - {id: FIC-202, template: flow_loop, mode: CAS}
      - {id: TIC-301, template: heat_exchanger, sp: 60}
    exogenous:
      - {target: TIC-201.inlet_temp, source: *law}
      - {target: TIC-301.inlet_temp, from: TIC-201.inlet_temp}
      - {target: FIC-202.rsp, from: TIC-201.out}
