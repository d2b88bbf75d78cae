correct:
  flow_b through a schedule, and wires by way of other names:
    units: [{id: TIC-301, template: reactor, cv: T, lab_period: 2h}, {id: MX-101, template: mixer, analyzer: false}]
    custom: [{id: recipe, op: schedule, value: 10}]
    exogenous:
      - {target: MX-101.flow_b, from: recipe}
      - {target: MX-101.flow_a, source: {kind: constant, value: 10}}
      - {target: throughput, from: MX-101.flow}
      - {target: TIC-301.flow, from: throughput}
      - {target: TIC-301.ratio, from: MX-101.out}
    regimes: {lean: {TIC-301.sp: 80, recipe: 10}, rich: {TIC-301.sp: 86, recipe: 15}}
    plan: {start: lean, production: [{at: 120h, to: rich, over: 4h, id: up}]}
  only the second grade is a regime:
    regimes: {B: {TIC-301.sp: 86, MX-101.flow_b: 15, MX-101.flow_a: 10}}
    plan: {production: [{at: 5d, to: B, over: 4h}]}
wrong:
  settled at another flow_b, and stepped at 0:
    regimes: {A: {TIC-301.sp: 80, MX-101.flow_b: 2}, B: {TIC-301.sp: 86, MX-101.flow_b: 15}}
    interventions: [{at: 0, target: MX-101.flow_b, value: 10}]
  flow_b is no part of the grade:
    regimes: {A: {TIC-301.sp: 80}, B: {TIC-301.sp: 86}}
    interventions: [{at: 5d, target: MX-101.flow_b, value: 15, over: 4h}]
  the ratio has no effect:
    units: [{id: MX-101, template: mixer}, {id: TIC-301, template: reactor, b: 0}]
  both streams are alike:
    regimes: {A: {TIC-301.sp: 80, MX-101.prop_b: 1}, B: {TIC-301.sp: 86, MX-101.flow_b: 15}}
  no mixer:
    units: [{id: TIC-301, template: reactor}]
    exogenous: null
    regimes: {A: {TIC-301.sp: 80, TIC-301.flow: 20, TIC-301.ratio: 2}, B: {TIC-301.sp: 86, TIC-301.flow: 25, TIC-301.ratio: 2.2}}
  the plan mimics the flow wire:
    exogenous: [{target: TIC-301.ratio, from: MX-101.out}]
    regimes:
      A: {TIC-301.sp: 80, MX-101.flow_b: 10, TIC-301.flow: 20}
      B: {TIC-301.sp: 86, MX-101.flow_b: 15, TIC-301.flow: 25}
  the ratio before the pipe:
    exogenous: [{target: TIC-301.flow, from: MX-101.flow}, {target: TIC-301.ratio, from: MX-101.mix}]
  the ratio from the analyser:
    exogenous: [{target: TIC-301.flow, from: MX-101.flow}, {target: TIC-301.ratio, from: AT-101}]
  half the flow:
    custom: [{id: half, op: product, n: 1, gain: 0.5, inputs: {in0: MX-101.flow}}]
    exogenous: [{target: TIC-301.flow, from: half}, {target: TIC-301.ratio, from: MX-101.out}]
  a third wire:
    exogenous:
      - {target: TIC-301.flow, from: MX-101.flow}
      - {target: TIC-301.ratio, from: MX-101.out}
      - {target: TIC-301.feed_temp, from: MX-101.flow}
  flow_a in place of flow_b:
    regimes: {A: {TIC-301.sp: 80, MX-101.flow_a: 10}, B: {TIC-301.sp: 86, MX-101.flow_a: 15}}
  the lab is off its scale:
    units: [{id: MX-101, template: mixer}, {id: TIC-301, template: reactor, lab_span: [0, 4.5]}]
  the quality falls:
    units: [{id: MX-101, template: mixer}, {id: TIC-301, template: reactor, E_R: -5000}]
