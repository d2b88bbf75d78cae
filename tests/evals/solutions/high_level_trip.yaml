seed: 1
duration: 4h
dt: 2s
units:
  - {id: FIC-101, template: flow_loop, sp: 20}
  - {id: LIC-301, template: level_loop, sp: 50}
exogenous:
  - {target: LIC-301.inflow, from: FIC-101.cv}
interventions:
  - {at: 1h, target: LIC-301, fault: valve_stuck}
  - {at: 90min, target: FIC-101.sp, value: 26}
alarms:
  - {id: LAH-301, signal: LT-301, above: 70, deadband: 2}
  - id: LAHH-301
    signal: LT-301
    above: 85
    deadband: 5
    delay: 30s
    then:
      - {target: FIC-101.mode, value: MAN}
      - {target: FIC-101.man_out, value: 0}
output: {every: 10s}
