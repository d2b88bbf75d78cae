correct:
  aimed at the unit, with every end written out:
    interventions:
      - {at: 16h, target: TIC-101, fault: sensor_noise, magnitude: 4, profile: step, until: 1d16h}
      - {at: 12h, target: TIC-101, fault: sensor_bias, magnitude: -3, profile: ramp, over: 10h, until: 1d6h}
      - {at: 6h, target: TIC-101, fault: sensor_bias, magnitude: 2, until: 18h}
  replaced by installing a new one:
    plan: {maintenance: [&calibrate {at: 30h, task: calibrate, target: TT-101}, &install {at: 40h, task: install_sensor, target: TT-101}]}
  removed and installed on one step:
    plan: {maintenance: [*calibrate, {at: 40h, task: remove_sensor, target: TT-101}, *install]}
wrong:
  a gap before the new sensor:
    plan: {maintenance: [*calibrate, {at: 39h59min, task: remove_sensor, target: TT-101}, *install]}
  removed for a minute as it is installed:
    plan: {maintenance: [*calibrate, *install, {at: 40h, task: remove_sensor, target: TT-101, duration: 1min}]}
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
