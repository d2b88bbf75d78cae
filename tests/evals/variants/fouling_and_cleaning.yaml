correct:
  defaults, and a recurring task that occurs once:
    degradation: [{target: TIC-101, kind: fouling}]
    plan: {maintenance: [{every: 20d, task: clean, target: [TIC-101]}]}
  the same law from another reference:
    dt: 2min
    degradation: [{target: TIC-101, kind: fouling, rate: 0.0125, t_ref: 100, max: 0.5}]
    plan: {maintenance: [{at: 480h, task: clean, target: TIC-101, duration: 8h, id: wash}]}
wrong:
  a rate of 100 % a day:
    degradation: [{target: TIC-101, kind: fouling, rate: 1, max: 0.2}]
  capped early:
    degradation: [{target: TIC-101, kind: fouling, max: 0.1}]
  faults in place of ageing:
    degradation: null
    interventions:
      - {at: 0, target: TIC-101, fault: fouling, magnitude: 0.8, over: 20d}
      - {at: 20d, target: TIC-101, fault: fouling, magnitude: 0.8, over: 20d}
  a falling gain in place of ageing:
    degradation: null
    interventions:
      - {at: 0, target: TIC-101.plant.K, value: 0.64, over: 20d}
      - {at: 20d, target: TIC-101.plant.K, value: 0.8}
      - {at: 20d, target: TIC-101.plant.K, value: 0.64, over: 20d}
  cleaned twice at once:
    plan: {maintenance: [&clean {at: 20d, task: clean, target: TIC-101}, *clean]}
  cleaned every 10 days:
    plan: {maintenance: [{every: 10d, task: clean, target: TIC-101}]}
  with a stop:
    plan: {maintenance: [{at: 20d, task: clean, target: TIC-101}, {at: 20d, task: stop, target: TIC-101, duration: 2min}]}
  another task:
    plan: {maintenance: [{at: 20d, task: replace_valve, target: TIC-101}]}
