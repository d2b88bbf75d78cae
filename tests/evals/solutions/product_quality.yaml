seed: 1
duration: 10d
dt: 2min
units:
  - {id: MX-101, template: mixer}
  - {id: TIC-301, template: reactor}
exogenous:
  - {target: TIC-301.flow, from: MX-101.flow}
  - {target: TIC-301.ratio, from: MX-101.out}
regimes:
  A: {TIC-301.sp: 80, MX-101.flow_b: 10}
  B: {TIC-301.sp: 86, MX-101.flow_b: 15}
plan:
  start: A
  production:
    - {at: 5d, to: B, over: 4h}
output: {every: 10min}
