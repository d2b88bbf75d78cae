correct:
  defaults written out, and a named source:
    library: process
    init: {burn_in: 30min}
    noise_keys: [7]
    units: [{id: FIC-101, template: flow_loop, mode: AUTO, Kc: 0.8, Ti: 5s, fs: 0, fd: 0, span: [0, 100], cv: flow}]
    exogenous:
      - {target: header, unit: bar, source: {kind: ou, std: 0.3, tau: 600}}
      - {target: FIC-101.pressure, from: header}
    output: {every: 10, start: 2026-03-01T06:00, signals: [FT-101]}
  a custom ou, scaled, with other tuning:
    units: [{id: FIC-101, template: flow_loop, tuning: simc, detune: 3, sensor: ideal, Kp: 8, man_out: 10}]
    custom:
      - {id: unit_noise, op: ou, std: 1, tau: 10min}
      - {id: scaled, op: formula, formula: 0.3 * x, inputs: {x: unit_noise}}
    exogenous: [{target: FIC-101.pressure, from: scaled}]
  the same process as an autoregression:
    exogenous: [{target: FIC-101.pressure, source: {kind: ar, coef: 0.99833, std: 0.3}}]
  the setpoint restated and the tuning set at 0:
    interventions: [{at: 0, target: FIC-101.sp, value: 50}, {at: 0, target: FIC-101.pid.Kc, value: 0.5}]
wrong:
  a faster autoregression:
    exogenous: [{target: FIC-101.pressure, source: {kind: ar, coef: 0.99, std: 0.3}}]
  the source is not connected:
    exogenous: [{target: pressure, source: {kind: ou, std: 0.3, tau: 10min}}]
  the pressure has no effect:
    units: [{id: FIC-101, template: flow_loop, Kp: 0}]
  the first regime takes its effect away:
    regimes: {A: {FIC-101.Kp: 0}}
    plan: {start: A}
  the first regime doubles the deviation:
    regimes: {A: {FIC-101.pressure.std: 0.6}}
    plan: {start: A}
  the deviation doubles midway:
    interventions: [{at: 1h, target: FIC-101.pressure.std, value: 0.6}]
  doubled by a sum:
    custom: [{id: d, op: ou, std: 0.3, tau: 10min}, {id: twice, op: sum, inputs: {in0: d, in1: d}}]
    exogenous: [{target: FIC-101.pressure, from: twice}]
  filtered:
    custom: [{id: d, op: ou, std: 0.3, tau: 10min}, {id: slow, op: lag, tau: 1min, inputs: {u: d}}]
    exogenous: [{target: FIC-101.pressure, from: slow}]
  white noise on top:
    custom: [{id: d, op: ou, std: 0.3, tau: 10min}, {id: rough, op: white_noise, std: 0.01, inputs: {u: d}}]
    exogenous: [{target: FIC-101.pressure, from: rough}]
  held for minutes:
    custom: [{id: d, op: ou, std: 0.3, tau: 10min, period: 5min}]
    exogenous: [{target: FIC-101.pressure, from: d}]
  measured under another name:
    custom: [{id: d, op: ou, std: 0.3, tau: 10min}]
    exogenous: [{target: FIC-101.pressure, from: d}]
    instruments: [{tag: PT-100, measures: d, span: [-2, 2]}]
  in MAN:
    units: [{id: FIC-101, template: flow_loop, mode: MAN}]
  in MAN by a constant:
    exogenous:
      - {target: FIC-101.pressure, source: {kind: ou, std: 0.3, tau: 10min}}
      - {target: FIC-101.mode, source: {kind: constant, value: 0}}
  a sticky valve:
    units: [{id: FIC-101, template: flow_loop, fs: 2, fd: 1}]
  a second, unused source:
    exogenous:
      - {target: FIC-101.pressure, source: {kind: ou, std: 0.3, tau: 10min}}
      - {target: weather, source: {kind: ou, std: 1, tau: 1h}}
  an own model that mimics it:
    models: {pipe: {ports: {valve: 0, pressure: 0}, states: {f: 50}, signals: {flow: f + 5 * pressure}, rates: {f: (valve - f) / 5}}}
    units:
      - {id: P, template: pipe}
      - {id: FIC-101, template: controller, measures: P.flow, sp: 50, Kc: 0.8, Ti: 5s, sensor: magnetic_flowmeter}
    exogenous:
      - {target: P.valve, from: FV-101}
      - {target: P.pressure, source: {kind: ou, std: 0.3, tau: 10min}}
