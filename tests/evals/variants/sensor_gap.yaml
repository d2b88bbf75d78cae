correct:
  a removal that lasts, and a replacement:
    plan:
      maintenance:
        - {at: 36h, task: remove_sensor, target: TIC-101, duration: 1d}
        - {at: 60h, task: replace_sensor, target: TIC-101}
  installed and replaced:
    plan:
      maintenance:
        - &out {at: 1.5d, task: remove_sensor, target: TIC-101}
        - &in {at: 2.5d, task: install_sensor, target: TIC-101}
        - &new {at: 2.5d, task: replace_sensor, target: TT-101}
  by the sensor's switch:
    plan: null
    interventions: [{at: 36h, target: TT-101.installed, value: 0}, {at: 60h, target: TT-101.installed, value: true}]
wrong:
  the feed takes days to act:
    units: [{id: TIC-101, template: temperature_loop, tau_d: 10d}]
  replaced but never installed:
    plan: {maintenance: [*out, *new]}
  a dropout:
    plan: null
    interventions: [{at: 36h, target: TT-101, fault: sensor_dropout, magnitude: 1, until: 60h}]
  frozen:
    plan: null
    interventions: [{at: 36h, target: TT-101, fault: sensor_frozen, until: 60h}]
  in MAN meanwhile:
    interventions: [{at: 36h, target: TIC-101.mode, value: MAN}, {at: 60h, target: TIC-101.mode, value: AUTO}]
  a second gap:
    plan: {maintenance: [*out, *in, {at: 1h, task: remove_sensor, target: TT-101, duration: 1min}]}
  missing from the start:
    regimes: {A: {TT-101.installed: 0}}
    plan: {start: A, maintenance: [*in]}
