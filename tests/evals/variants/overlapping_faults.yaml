correct:
  aimed at the unit, with every end written out:
    interventions:
      - {at: 16h, target: TIC-101, fault: sensor_noise, magnitude: 4, profile: step, until: 1d16h}
      - {at: 12h, target: TIC-101, fault: sensor_bias, magnitude: -3, profile: ramp, over: 10h, until: 1d6h}
      - {at: 6h, target: TIC-101, fault: sensor_bias, magnitude: 2, until: 18h}
wrong:
  the bias is calibrated away, and the drift with it:
    interventions:
      - {at: 6h, target: TT-101, fault: sensor_bias, magnitude: 2}
      - {at: 12h, target: TT-101, fault: sensor_drift, magnitude: -3, over: 10h}
      - {at: 16h, target: TT-101, fault: sensor_noise, magnitude: 4}
    plan:
      maintenance:
        - {at: 18h, task: calibrate, target: TT-101}
        - {at: 30h, task: calibrate, target: TT-101}
        - {at: 40h, task: replace_sensor, target: TT-101}
  the repairs swapped:
    plan: {maintenance: [{at: 30h, task: replace_sensor, target: TT-101}, {at: 40h, task: calibrate, target: TT-101}]}
