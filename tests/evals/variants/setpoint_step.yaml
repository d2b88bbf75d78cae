correct:
  a shift:
    interventions: [{at: 60min, target: TIC-101.sp, action: shift, value: 10, profile: step, id: up, note: hotter}]
  a scale, with over 0:
    dt: 10s
    output: null
    interventions: [{at: 3600, target: TIC-101.SP, action: scale, value: 1.125, over: 0}]
  a plan of one transition:
    units: [{id: TIC-101, template: temperature_loop, sp: 70, Kc: 2, Td: 20s}]
    interventions: null
    regimes: {warm: {TIC-101.sp: 80, TIC-101.mode: AUTO}, hot: {TIC-101.sp: 90, TIC-101.mode: AUTO}}
    plan: {start: warm, production: [{at: 1h, to: hot}]}
  two half steps at once, and the default feed written out:
    exogenous: [{target: TIC-101.feed_temp, source: {kind: constant, value: 25}}]
    interventions:
      - {at: 1h, target: TIC-101.sp, action: shift, value: 5}
      - {at: 1h, target: TIC-101.sp, action: shift, value: 5}
      - {at: 5h, target: TIC-101.sp, value: 70, note: after the end}
wrong:
  settled at 70, and stepped to 80 at 0:
    units: [{id: TIC-101, template: temperature_loop, sp: 70}]
    interventions: [{at: 0, target: TIC-101.sp, value: 80}, {at: 1h, target: TIC-101.sp, value: 90}]
  a short ramp:
    interventions: [{at: 1h, target: TIC-101.sp, value: 90, over: 5s}]
  one step late:
    interventions: [{at: 3601, target: TIC-101.sp, value: 90}]
  shifted by 90:
    interventions: [{at: 1h, target: TIC-101.sp, action: shift, value: 90}]
  undone between two rows:
    interventions:
      - {at: 1h, target: TIC-101.sp, value: 90}
      - {at: 7202, target: TIC-101.sp, value: 80}
      - {at: 7205, target: TIC-101.sp, value: 90}
  a bias moves the true value:
    interventions: [{at: 1h, target: TIC-101, fault: sensor_bias, magnitude: -10}]
  a remote setpoint:
    units: [{id: TIC-101, template: temperature_loop, mode: CAS}]
    exogenous: [{target: TIC-101.rsp, source: {kind: constant, value: 80}}]
    interventions: [{at: 1h, target: TIC-101.rsp, value: 90}]
  90 is out of reach:
    units: [{id: TIC-101, template: temperature_loop, K: 0.62}]
  from cold by a low setpoint:
    units: [{id: TIC-101, template: temperature_loop, sp: 25}]
    interventions: [{at: 0, target: TIC-101.sp, value: 80}, {at: 1h, target: TIC-101.sp, value: 90}]
  the feed steps at 0:
    interventions: [{at: 0, target: TIC-101.feed_temp, value: 30}, {at: 1h, target: TIC-101.sp, value: 90}]
