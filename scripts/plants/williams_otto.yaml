# The Williams-Otto reactor (Williams and Otto 1960).
duration: 1h
models:
  m:
    parameters: {W: 2105.2, FA: 1.8275}
    ports: {FB: 4.787, Tc: 89.7}
    states:
      A: {initial: 0.1, start: steady, min: 0}
      B: {initial: 0.1, start: steady, min: 0}
      C: {initial: 0.1, start: steady, min: 0}
      E: {initial: 0.1, start: steady, min: 0}
      G: {initial: 0.1, start: steady, min: 0}
      P: {initial: 0.1, start: steady, min: 0}
    signals: {T: Tc+273.15, F: FA+FB, r1: 1.6599e6*exp(-6666.7/T)*A*B, r2: 7.2117e8*exp(-8333.3/T)*B*C, r3: 2.6745e12*exp(-11111/T)*C*P,
      profit: 1143.38*P*F+25.92*E*F-76.23*FA-114.34*FB}
    rates: {A: (FA-F*A)/W-r1, B: (FB-F*B)/W-r1-r2, C: -F*C/W+2*r1-2*r2-r3, E: -F*E/W+2*r2, G: -F*G/W+1.5*r3, P: -F*P/W+r2-0.5*r3}
units:
- {id: U, template: m}
