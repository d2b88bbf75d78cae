# Four coupled tanks from one model; the pumps stop, the tanks drain, and they fill again (Johansson 2000).
duration: 1h
dt: 0.5s
models:
  tank:                               # centimetres and seconds
    parameters: {area: 28, a: 0.071}
    ports: {pumped: 0, from_above: 0}
    states: {h: {min: 0}}
    signals: {outflow: a * sqrt(2 * 981 * h)}
    rates: {h: (pumped + from_above - outflow) / area}
units:
  - {id: T1, template: tank}
  - {id: T2, template: tank, area: 32, a: 0.057}
  - {id: T3, template: tank}
  - {id: T4, template: tank, area: 32, a: 0.057}
custom:
  - {id: v1, op: schedule, value: 3, unit: V}
  - {id: v2, op: schedule, value: 3, unit: V}
  - {id: to_T1, op: formula, formula: 0.70 * 3.33 * v, inputs: {v: v1}}
  - {id: to_T4, op: formula, formula: 0.30 * 3.33 * v, inputs: {v: v1}}
  - {id: to_T2, op: formula, formula: 0.60 * 3.35 * v, inputs: {v: v2}}
  - {id: to_T3, op: formula, formula: 0.40 * 3.35 * v, inputs: {v: v2}}
exogenous:
  - {target: T1.pumped, from: to_T1}
  - {target: T2.pumped, from: to_T2}
  - {target: T3.pumped, from: to_T3}
  - {target: T4.pumped, from: to_T4}
  - {target: T1.from_above, from: T3.outflow}
  - {target: T2.from_above, from: T4.outflow}
interventions:
  - {at: 10min, target: v1, value: 0}
  - {at: 10min, target: v2, value: 0}
  - {at: 20min, target: v1, value: 3}
  - {at: 20min, target: v2, value: 3}
output: {every: 5s}
expect:
  - {id: drains, kind: stat, signal: T1.h, stat: max, window: [15min, 20min], at_most: 0.001}
  - {id: refills, kind: stat, signal: T1.h, stat: mean, window: [50min, 1h], at_least: 12.26, at_most: 12.27}
