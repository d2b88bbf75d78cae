# A continuous fermenter, inhibited by its substrate and its product (Henson and Seborg 1992).
duration: 1
init: steady
models:
  m:
    time: h
    ports: {D: 0.202, Sf: 20}
    states: {X: 6, S: 5, P: 19.14}
    signals: {mu: 0.48 * (1 - P / 50) * S / (1.2 + S + S * S / 22)}
    rates: {X: (mu - D) * X, S: D * (Sf - S) - mu * X / 0.4, P: (2.2 * mu + 0.2) * X - D * P}
units: [{id: U, template: m}]
