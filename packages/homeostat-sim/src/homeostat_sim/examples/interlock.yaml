# A tank's outlet valve sticks, the level climbs, and a high alarm cuts the feed back.
seed: 7
duration: 3h
dt: 1s
units:
  - {id: FIC-71, template: flow_loop, sp: 16}
  - {id: LIC-72, template: level_loop, sp: 40}
exogenous:
  - {target: LIC-72.inflow, from: FIC-71.cv}
interventions:
  - {at: 30min, target: LIC-72, fault: valve_stuck}
  - {at: 45min, target: FIC-71.sp, value: 19}
alarms:
  - id: LAH-72
    signal: LT-72
    above: 85
    deadband: 5
    delay: 20s
    then:
      - {target: FIC-71.sp, value: 13}
output: {every: 10s}
expect:
  - {id: alarm_is_raised, kind: stat, signal: LAH-72, stat: max, at_least: 1}
  - {id: nothing_spills, kind: stat, signal: LIC-72.overflow, stat: max, at_most: 0}
