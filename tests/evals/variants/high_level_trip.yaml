x-warning: &warning {id: LAH-301, signal: LT-301, above: 70, deadband: 2}
x-trip: &trip {id: LAHH-301, signal: LT-301, above: 85, deadband: 5, delay: 30s}
correct:
  the changes in the other order:
    alarms:
      - {<<: *trip, delay: 0.5min, then: [{target: FIC-101.man_out, value: 0}, {target: FIC-101.mode, value: 0}]}
      - {<<: *warning, delay: 0}
wrong:
  a timer in place of the interlock:
    alarms: [*warning, *trip]
    interventions:
      - {at: 1h, target: LIC-301, fault: valve_stuck}
      - {at: 90min, target: FIC-101.sp, value: 26}
      - {at: 112min, target: FIC-101.mode, value: MAN}
      - {at: 112min, target: FIC-101.man_out, value: 0}
  the setpoint is cut instead:
    alarms: [*warning, {<<: *trip, then: [{target: FIC-101.sp, value: 0}]}]
  the valve closes slowly:
    alarms: [*warning, {<<: *trip, then: [{target: FIC-101.mode, value: MAN}, {target: FIC-101.man_out, value: 0, over: 1min}]}]
  the warning acts too:
    alarms:
      - {<<: *warning, then: [{target: FIC-101.sp, value: 25}]}
      - {<<: *trip, then: [{target: FIC-101.mode, value: MAN}, {target: FIC-101.man_out, value: 0}]}
