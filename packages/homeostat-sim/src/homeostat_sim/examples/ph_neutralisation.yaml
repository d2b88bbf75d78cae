# A tank that neutralises acid with base (Henson and Seborg). The pH is the root of a charge balance.
duration: 12min
models:
  tank:                               # cm, ml/s and mol/L; the streams are acid, buffer and base
    parameters:
      area: 207
      wa_in: [0.003, -0.03, -0.00305] # each stream's charge balance
      wb_in: [0, 0.03, 0.00005]       # and its carbonate
      pK1: 6.35
      pK2: 10.25
    ports: {q: [16.6, 0.55, 15.6]}
    states: {h: 14, wa: -0.000432, wb: 0.000528}
    solves:
      pH:
        zero: >-
          wa + 10 ** (pH - 14) - 10 ** -pH
          + wb * (1 + 2 * 10 ** (pH - pK2)) / (1 + 10 ** (pK1 - pH) + 10 ** (pH - pK2))
        between: [0, 14]
    rates:
      h: (sum(q) - 4.59 * (h + 11.5) ** 0.607) / area
      wa: sum(q[i] * (wa_in[i] - wa) for i in 1..3) / (area * h)
      wb: sum(q[i] * (wb_in[i] - wb) for i in 1..3) / (area * h)
units:
  - {id: T1, template: tank}
interventions:
  - {at: 1min, target: "T1.q[3]", value: 18}
expect:
  - {id: neutral, kind: stat, signal: T1.pH, stat: min, at_least: 7.025, at_most: 7.026}
  - {id: past_the_buffer, kind: stat, signal: T1.pH, stat: max, at_least: 9.55, at_most: 9.56}
