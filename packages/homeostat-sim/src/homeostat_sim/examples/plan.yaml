# A heat exchanger that makes two products, fouls, and is stopped for cleaning.
seed: 3
duration: 14d
dt: 30s
units:
  - {id: TIC-31, template: heat_exchanger}
regimes:
  mild: {TIC-31.sp: 55}
  hot: {TIC-31.sp: 64}
plan:
  start: mild
  production:
    - {at: 3d, to: hot, over: 2h}
    - {at: 11d, to: mild, over: 2h}
  maintenance:
    - {at: 8d, task: stop, target: TIC-31, duration: 6h}
    - {at: 8d, task: clean, target: TIC-31}
degradation:
  - {target: TIC-31, kind: fouling, rate: 0.03}
output: {every: 5min}
expect:
  - {id: each_product_settles, kind: settles, within: 3h}
  - {id: cleaning_helps, kind: shift, signal: TIC-31.out, before: [7d, 8d], after: [9d, 10d], at_most: -5}
