# An exothermic reactor, given by its equations, that runs away and then cycles (Seborg et al.).
duration: 30min
dt: 0.1s
init: none
models:
  stirred_tank:
    time: min
    parameters: {k0: 7.2e+10, E_R: 8750, heat: 50000, UA: 50000, rho_cp: 239, V: 100}
    ports: {Tc: 305}                  # the coolant in K; at 300 the reactor comes to rest
    states:
      CA: {initial: 0.5, min: 0}      # mol/L
      T: {initial: 350}               # K
    signals:
      reaction: k0 * exp(-E_R / T) * CA
    rates:
      CA: 1 - CA - reaction
      T: 350 - T + heat / rho_cp * reaction + UA / (V * rho_cp) * (Tc - T)
units:
  - {id: R1, template: stirred_tank}
expect:
  - {id: first_peak, kind: stat, signal: R1.T, stat: max, at_least: 441, at_most: 442}
  - {id: cycle_top, kind: stat, signal: R1.T, stat: max, window: [20min, 30min], at_least: 405, at_most: 406}
  - {id: cycle_bottom, kind: stat, signal: R1.T, stat: min, window: [20min, 30min], at_least: 362, at_most: 363}
