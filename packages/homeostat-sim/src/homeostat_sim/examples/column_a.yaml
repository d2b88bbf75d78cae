# Skogestad's column A: a binary distillation in 41 stages, after 1 % more reflux. Change N for another size.
duration: 500min
dt: 1min
models:
  column:                             # stage 1 is the reboiler, and stage N the total condenser
    time: min
    parameters: {N: 41, NF: 21, alpha: 1.5, tau_L: 0.063, L0: 2.70629, F0: 1}
    ports: {LT: 2.70629, V: 3.20629, F: 1, z: 0.5}    # reflux, boil-up and feed in kmol/min; the feed's light share
    states:
      x[1..N]: {initial: 0.5, start: steady}          # the liquid's light share
      M[1..N]: 0.5                                    # holdup, kmol
    signals:
      y[i in 1..N-1]: alpha * x[i] / (1 + (alpha - 1) * x[i])
      L[i in 2..N-1]: L0 + (F0 if i <= NF else 0) + (M[i] - 0.5) / tau_L
      L[N]: LT
      feed[i in 2..N-1]: F if i == NF else 0
      B: 0.5 + 10 * (M[1] - 0.5)
      D: 0.5 + 10 * (M[N] - 0.5)
      xB: x[1]
      xD: x[N]
    rates:
      M[1]: L[2] - V - B
      M[i in 2..N-1]: L[i+1] - L[i] + feed[i]
      M[N]: V - LT - D
      x[1]: (L[2] * (x[2] - x[1]) - V * (y[1] - x[1])) / M[1]
      x[i in 2..N-1]: (L[i+1] * (x[i+1] - x[i]) + V * (y[i-1] - y[i]) + feed[i] * (z - x[i])) / M[i]
      x[N]: V * (y[N-1] - x[N]) / M[N]
units:
  - {id: C1, template: column}
interventions:
  - {at: 0, target: C1.LT, action: scale, value: 1.01}
output: {signals: [C1.xB, C1.xD, C1.B, C1.D, "C1.x[21]"]}
expect:
  - {id: pure_at_first, kind: stat, signal: C1.xB, stat: min, at_least: 0.00999, at_most: 0.01001}
  - {id: bottoms_spoil, kind: stat, signal: C1.xB, stat: max, at_least: 0.055, at_most: 0.0552}
