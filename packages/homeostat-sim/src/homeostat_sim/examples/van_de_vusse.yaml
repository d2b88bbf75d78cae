# The van de Vusse reactor (Klatt and Engell): more feed first dilutes the product B, and then makes more of it.
duration: 20min
dt: 2s
models:
  jacketed:                           # A -> B -> C, and 2 A -> D
    time: h
    parameters: {a_in: 5.1, T_in: 104.9, rho: 0.9342, cp: 3.01, volume: 10, kw: 4032, area: 0.215, coolant: 5, cp_k: 2}
    ports: {F: 14.19, Q: -1113.5}     # the feed in volumes per hour, and the heat into the coolant in kJ/h
    states: {a: 2.14, b: 1.09, T: 114.2, Tk: 112.9}   # mol/L and degC
    signals:
      k1: 1.287e+12 * exp(-9758.3 / (T + 273.15))
      k3: 9.043e+9 * exp(-8560 / (T + 273.15))
      absorbed: 4.2 * k1 * a - 11 * k1 * b - 41.85 * k3 * a ** 2
      from_jacket: kw * area * (Tk - T)
    rates:
      a: F * (a_in - a) - k1 * a - k3 * a ** 2
      b: k1 * a - k1 * b - F * b
      T: F * (T_in - T) + (from_jacket / volume - absorbed) / (rho * cp)
      Tk: (Q - from_jacket) / (coolant * cp_k)
units:
  - {id: R1, template: jacketed}
interventions:
  - {at: 2min, target: R1.F, value: 25}
expect:
  - {id: at_rest, kind: stat, signal: R1.b, stat: mean, window: [0, 2min], at_least: 1.0903, at_most: 1.0904}
  - {id: dips, kind: stat, signal: R1.b, stat: min, at_most: 0.98}
