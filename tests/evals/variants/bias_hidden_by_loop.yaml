correct:
  aimed at the transmitter:
    dt: 2s
    interventions: [{at: 180min, target: FT-101, fault: sensor_bias, magnitude: 3, over: 0, until: 6h, lanes: [0], id: b}]
  the default size on a wider span:
    units: [{id: FIC-101, template: flow_loop, span: [0, 150]}]
    interventions: [{at: 3h, target: FIC-101, fault: sensor_bias}]
  a drift that comes at once:
    interventions: [{at: 3h, target: FIC-101, fault: sensor_drift, magnitude: 3, profile: step}]
wrong:
  reads low:
    interventions: [{at: 3h, target: FIC-101, fault: sensor_bias, magnitude: -3}]
  a drift:
    interventions: [{at: 3h, target: FIC-101, fault: sensor_drift, magnitude: 3}]
  a gain error of the same size:
    interventions: [{at: 3h, target: FIC-101, fault: sensor_gain, magnitude: 1.0638}]
  doubled:
    interventions: [&bias {at: 3h, target: FIC-101, fault: sensor_bias, magnitude: 3}, *bias]
  the setpoint falls instead:
    interventions: [{at: 3h, target: FIC-101.sp, value: 47}]
  calibrated away:
    plan: {maintenance: [{at: 5h50min, task: calibrate, target: FT-101}]}
  in one lane of two:
    lanes: 2
    interventions: [{at: 3h, target: FIC-101, fault: sensor_bias, magnitude: 3, lanes: [0]}]
