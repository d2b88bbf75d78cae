correct:
  a low setpoint, raised at 0:
    init: null
    units: &low [{id: TIC-101, template: temperature_loop, sp: 30}]
    interventions: [{at: 0, target: TIC-101.sp, value: 80}]
  a ramp by a plan:
    init: steady
    regimes: {cold: {TIC-101.sp: 25}, hot: {TIC-101.sp: 80}}
    plan: {start: cold, production: [{at: 10min, to: hot, over: 1h}]}
  a shut valve, released at 0:
    init: null
    units: &shut [{id: TIC-101, template: temperature_loop, mode: MAN, man_out: 0}]
    interventions: [{at: 0, target: TIC-101.mode, value: AUTO}]
  a shut valve, released later:
    init: {burn_in: 1h}
    units: *shut
    interventions: [{at: 20min, target: TIC-101.mode, value: AUTO}]
  warmed by hand at first:
    units: [{id: TIC-101, template: temperature_loop, mode: MAN, man_out: 60}]
    interventions: [{at: 10min, target: TIC-101.mode, value: AUTO}]
  a stop:
    plan: {maintenance: [{at: 0, task: stop, target: TIC-101, duration: 15min}]}
wrong:
  a constant feedforward heats, and the controller idles:
    units: [{id: TIC-101, template: temperature_loop, Kc: 0.000001}]
    exogenous: [{target: TIC-101.feedforward, source: {kind: constant, value: 71.875}}]
  begins at 40:
    init: null
    units: [{id: TIC-101, template: temperature_loop, sp: 40}]
    interventions: [{at: 0, target: TIC-101.sp, value: 80}]
  begins hot and dips:
    init: null
    plan: {maintenance: [{at: 0, task: stop, target: TIC-101, duration: 40min}]}
  heated by hand:
    units: [{id: TIC-101, template: temperature_loop, mode: MAN, man_out: 71.9}]
    interventions: [{at: 90min, target: TIC-101.mode, value: AUTO}]
  too slow a ramp:
    init: null
    units: *low
    interventions: [{at: 0, target: TIC-101.sp, value: 80, over: 3h}]
  too sluggish:
    units: [{id: TIC-101, template: temperature_loop, Kc: 0.3, Ti: 30min}]
  only the reading is cold:
    init: null
    interventions: [{at: 0, target: TIC-101, fault: sensor_bias, magnitude: -50, until: 1min}]
  the feed steps on the way:
    interventions: [{at: 30min, target: TIC-101.feed_temp, value: 30}]
