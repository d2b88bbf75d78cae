free: [units.1.Kc, units.1.Ti, models.vessel.ports.steam, models.vessel.ports.water, models.vessel.states.*]
correct:
  tables, a scheduled reaction and tighter tuning:
    dt: 1s
    units:
      - {id: R-1, template: vessel}
      - {id: TIC-1, template: controller, measures: R-1.T, sensor: ideal, span: [0, 150], sp: 60, Kc: 20, Ti: 4min}
    custom:
      - {id: heating, op: table, x: [0, 50, 100], y: [0, 0, 100], inputs: {u: TV-1}}
      - {id: cooling, op: table, x: [0, 50], y: [100, 0], inputs: {u: TV-1}}
    exogenous:
      - {target: R-1.steam, from: heating}
      - {target: R-1.water, from: cooling}
      - {target: R-1.reaction, source: {kind: constant, value: 0}}
    interventions:
      - {at: 2h, target: R-1.reaction, value: 28, over: 30min}
      - {at: 2h30min, target: R-1.reaction, action: scale, value: 2, over: 30min}
  the reaction as a function of the clock:
    interventions: null
    custom:
      - &heating {id: heating, op: table, x: [50, 100], y: [0, 100], inputs: {u: TV-1}}
      - &cooling {id: cooling, op: table, x: [0, 50], y: [100, 0], inputs: {u: TV-1}}
      - &clock {id: t, op: clock}
      - {id: heat, op: formula, formula: "56 * clip((t - 7200) / 3600, 0, 1)", inputs: {t: t}}
    exogenous: &wires [{target: R-1.steam, from: heating}, {target: R-1.water, from: cooling}, {target: R-1.reaction, from: heat}]
wrong:
  by the clock, the reaction fades again:
    interventions: null
    custom: [*heating, *cooling, *clock, {id: heat, op: table, x: [7200, 10800, 12600, 14400], y: [0, 56, 56, 54], inputs: {u: t}}]
    exogenous: *wires
  by the clock, the ramp is bent:
    interventions: null
    custom: [*heating, *cooling, *clock, {id: heat, op: table, x: [7200, 9000, 10800], y: [0, 26, 56], inputs: {u: t}}]
    exogenous: *wires
  both valves over the whole range:
    custom:
      - {id: heating, op: formula, formula: valve, inputs: {valve: TV-1}}
      - {id: cooling, op: formula, formula: 100 - valve, inputs: {valve: TV-1}}
  too sluggish:
    units:
      - {id: R-1, template: vessel}
      - {id: TIC-1, template: controller, measures: R-1.T, sensor: ideal, span: [0, 150], sp: 60, Kc: 1, Ti: 10min}
