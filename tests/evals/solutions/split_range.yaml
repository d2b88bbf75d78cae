seed: 1
duration: 6h
dt: 5s
models:
  vessel:
    time: min
    ports: {steam: 0, water: 0, reaction: 0}
    states: {T: 60}
    rates:
      T: (reaction + 0.4 * steam - 0.02 * water * (T - 15) - 0.5 * (T - 20)) / 12
units:
  - {id: R-1, template: vessel}
  - {id: TIC-1, template: controller, measures: R-1.T, sensor: ideal, span: [0, 150], sp: 60, Kc: 3, Ti: 10min}
custom:
  - {id: heating, op: formula, formula: "max(0, 2 * (valve - 50))", inputs: {valve: TV-1}}
  - {id: cooling, op: formula, formula: "max(0, 2 * (50 - valve))", inputs: {valve: TV-1}}
exogenous:
  - {target: R-1.steam, from: heating}
  - {target: R-1.water, from: cooling}
interventions:
  - {at: 2h, target: R-1.reaction, value: 56, over: 1h}
output: {every: 5s}
