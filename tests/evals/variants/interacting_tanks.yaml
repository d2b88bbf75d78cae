free: [units.1.Kc, units.1.Ti, models.two_tanks.ports.*, models.two_tanks.states.*]
correct:
  in seconds, with parameters and other tuning:
    dt: 1s
    models:
      pair:
        parameters: {A1: 1, A2: 2.5, c: 0.6, k: 0.3}
        ports: {inflow: 0.3}
        states: {h1: 0, h2: {initial: 0.1, min: 0}}
        rates: {h1: (inflow - c * (h1 - h2)) / A1 / 60, h2: (c * (h1 - h2) - k * h2 ** 0.5) / A2 / 60}
    units:
      - {id: TK-1, template: pair, A1: 1.5}
      - {id: LIC-1, template: controller, measures: TK-1.h2, sensor: ideal, span: [0, 4], sp: 1, Kc: 300, Ti: 10min, Td: 1min}
    custom: [{id: pump, op: product, n: 1, gain: 0.008, inputs: {in0: LV-1}}]
wrong:
  rates per second:
    models:
      two_tanks:
        ports: {inflow: 0}
        states: &states {h1: {initial: 1.5, min: 0}, h2: {initial: 1, min: 0}}
        rates: {h1: (inflow - 0.6 * (h1 - h2)) / 15, h2: (0.6 * (h1 - h2) - 0.3 * sqrt(h2)) / 25}
  tanks that do not interact:
    models:
      two_tanks:
        time: min
        ports: {inflow: 0}
        states: *states
        rates: {h1: (inflow - 0.6 * h1) / 1.5, h2: (0.6 * h1 - 0.3 * sqrt(h2)) / 2.5}
  a linear drain:
    models:
      two_tanks:
        time: min
        ports: {inflow: 0}
        states: *states
        rates: {h1: (inflow - 0.6 * (h1 - h2)) / 1.5, h2: (0.6 * (h1 - h2) - 0.3 * h2) / 2.5}
  the first level is held:
    units:
      - {id: TK-1, template: two_tanks}
      - {id: LIC-1, template: controller, measures: TK-1.h1, sensor: ideal, span: [0, 4], sp: 1, Kc: 80, Ti: 15min}
