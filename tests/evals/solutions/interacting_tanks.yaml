seed: 1
duration: 4h
dt: 5s
models:
  two_tanks:
    time: min
    ports: {inflow: 0}
    states:
      h1: {initial: 1.5, min: 0}
      h2: {initial: 1, min: 0}
    signals:
      between: 0.6 * (h1 - h2)
      drain: 0.3 * sqrt(h2)
    rates:
      h1: (inflow - between) / 1.5
      h2: (between - drain) / 2.5
units:
  - {id: TK-1, template: two_tanks}
  - {id: LIC-1, template: controller, measures: TK-1.h2, sensor: ideal, span: [0, 4], sp: 1, Kc: 80, Ti: 15min}
custom:
  - {id: pump, op: formula, formula: 0.008 * valve, inputs: {valve: LV-1}}
exogenous:
  - {target: TK-1.inflow, from: pump}
interventions:
  - {at: 1h, target: LIC-1.sp, value: 1.44}
output: {every: 5s}
