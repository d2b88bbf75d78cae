correct:
  a zero-mean source plus a constant:
    custom: [{id: total, op: sum, inputs: {in0: swing, in1: usual}}]
    exogenous:
      - {target: swing, source: {kind: ou, std: 2, tau: 15min}}
      - {target: usual, source: {kind: constant, value: 20}}
      - {target: LIC-101.inflow, from: total}
  the setpoint by the plan's first regime:
    units: [{id: LIC-101, template: level_loop, tuning: simc}]
    regimes: {usual: {LIC-101.sp: 60}}
    plan: {start: usual}
  the usual inflow by a change at 0:
    custom:
      - {id: swing, op: ou, std: 2, tau: 15min}
      - {id: usual, op: schedule, value: 19}
      - {id: total, op: sum, inputs: {in0: swing, in1: usual}}
    exogenous: [{target: LIC-101.inflow, from: total}]
    interventions: [{at: 0, target: usual, value: 20}]
  a bias operator:
    custom: [{id: swing, op: ou, std: 2, tau: 900s}, {id: total, op: bias, offset: 20, inputs: {u: swing}}]
    exogenous: [{target: LIC-101.inflow, from: total}]
wrong:
  settled at 50, and stepped to 60 at 0:
    units: [{id: LIC-101, template: level_loop}]
    interventions: [{at: 0, target: LIC-101.sp, value: 60}]
  the mean is added twice:
    custom: [{id: swing, op: ou, mean: 20, std: 2, tau: 15min}, {id: total, op: bias, offset: 20, inputs: {u: swing}}]
    exogenous: [{target: LIC-101.inflow, from: total}]
  two sources of different speeds:
    custom:
      - {id: slow, op: ou, mean: 20, std: 1.6, tau: 15min}
      - {id: fast, op: ou, std: 1.2, tau: 1min}
      - {id: total, op: sum, inputs: {in0: slow, in1: fast}}
    exogenous: [{target: LIC-101.inflow, from: total}]
  the setpoint is ramped to 60:
    units: [{id: LIC-101, template: level_loop}]
    interventions: [{at: 0, target: LIC-101.sp, value: 60, over: 10min}]
  the valve is too small:
    units: [{id: LIC-101, template: level_loop, sp: 60, Kv: 0.2}]
