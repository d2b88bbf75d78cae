correct:
  by a plan, with modes as numbers:
    interventions: null
    regimes: {hands_off: {FIC-101.mode: 1}, hands_on: {FIC-101.mode: 0}}
    plan: {start: hands_off, production: [{at: 2h, to: hands_on}, {at: 3.5h, to: hands_off}]}
  the manual output shifted by nothing:
    interventions:
      - &man {at: 120min, target: FIC-101.mode, value: man}
      - {at: 2h, target: FIC-101.man_out, action: shift, value: 0}
      - &auto {at: 210min, target: FIC-101.mode, value: auto}
wrong:
  the valve is set to its usual opening:
    interventions: [*man, *auto, {at: 2h, target: FIC-101.man_out, value: 50}]
  the unit has a manual output ready:
    units: [{id: FIC-101, template: flow_loop, man_out: 50}]
  a stop:
    interventions: null
    plan: {maintenance: [{at: 2h, task: stop, target: FIC-101, duration: 90min}]}
  a stuck valve:
    interventions: [{at: 2h, target: FIC-101, fault: valve_stuck, until: 3h30min}]
  back to CAS:
    interventions: [*man, {at: 3h30min, target: FIC-101.mode, value: CAS}]
