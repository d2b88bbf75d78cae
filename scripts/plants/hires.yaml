# HIRES: eight stiff reactions by which a plant responds to light (Schäfer 1975).
duration: 320.32
dt: 0.32
init: none
models:
  m:
    states: {y1: 1, y2: 0, y3: 0, y4: 0, y5: 0, y6: 0, y7: 0, y8: 0.0057}
    rates:
      y1: -1.71*y1 + 0.43*y2 + 8.32*y3 + 0.0007
      y2: 1.71*y1 - 8.75*y2
      y3: -10.03*y3 + 0.43*y4 + 0.035*y5
      y4: 8.32*y2 + 1.71*y3 - 1.12*y4
      y5: -1.745*y5 + 0.43*y6 + 0.43*y7
      y6: -280*y6*y8 + 0.69*y4 + 1.71*y5 - 0.43*y6 + 0.69*y7
      y7: 280*y6*y8 - 1.81*y7
      y8: -280*y6*y8 + 1.81*y7
units: [{id: U, template: m}]
