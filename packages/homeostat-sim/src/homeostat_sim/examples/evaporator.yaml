# The Newell-Lee evaporator, after a rise in steam pressure and a richer feed.
duration: 2h
dt: 10s
models:
  evaporator:
    time: min
    ports:
      F1: 10                          # feed, kg/min
      X1: 5                           # its solute, %
      T1: 40                          # its temperature, degC
      F2: 2                           # product, kg/min
      F3: 50                          # circulation, kg/min
      P100: 194.7                     # steam, kPa
      F200: 208                       # cooling water, kg/min
      T200: 25                        # its temperature, degC
    states:
      L2: 1                           # the level in m. Nothing feeds back from it, so it starts as given
      X2: 25                          # the product's solute, %
      P2: 50.5                        # kPa
    signals:
      T2: 0.5616 * P2 + 0.3126 * X2 + 48.43
      Q100: 0.16 * (F1 + F3) * (0.1538 * P100 + 90 - T2)
      F4: (Q100 - 0.07 * F1 * (T2 - T1)) / 38.5                          # boiled off
      F5: 6.84 * (0.507 * P2 + 55 - T200) / (1 + 6.84 / (0.14 * F200)) / 38.5   # condensed
    rates:
      L2: (F1 - F4 - F2) / 20
      X2: (F1 * X1 - F2 * X2) / 20
      P2: (F4 - F5) / 4
units:
  - {id: E1, template: evaporator}
interventions:
  - {at: 10min, target: E1.P100, value: 200}
  - {at: 10min, target: E1.X1, value: 5.5}
expect:
  - {id: level_as_given, kind: stat, signal: E1.L2, stat: max, window: [0, 10min], at_least: 1, at_most: 1.001}
  - {id: richer_product, kind: stat, signal: E1.X2, stat: max, at_least: 27.49, at_most: 27.5}
