correct:
  lane 0 is the one that switches:
    noise_keys: [5, 5]
    units: [{id: TIC-101, template: temperature_loop, mode: MAN}]
    interventions: [{at: 0, target: TIC-101.mode, value: AUTO, lanes: [0]}]
  the held output written out, after a burn-in:
    init: {burn_in: 2h}
    output: null
    interventions:
      - {at: 0s, target: TIC-101.mode, value: 0, lanes: 1}
      - {at: 0s, target: TIC-101.man_out, value: 71.9, lanes: 1}
wrong:
  the feed takes days to act:
    units: [{id: TIC-101, template: temperature_loop, tau_d: 10d}]
  the lanes swapped:
    interventions: [{at: 0, target: TIC-101.mode, value: MAN, lanes: [0]}]
  both in MAN:
    interventions: [{at: 0, target: TIC-101.mode, value: MAN}]
  the valve is moved:
    interventions: [&man {at: 0, target: TIC-101.mode, value: MAN, lanes: [1]}, {at: 0, target: TIC-101.man_out, value: 60, lanes: [1]}]
  back to AUTO:
    interventions: [*man, {at: 23h, target: TIC-101.mode, value: AUTO, lanes: [1]}]
  another feed in the twin:
    interventions: [*man, {at: 0, target: TIC-101.feed_temp.std, value: 6, lanes: [1]}]
  another process in the twin:
    interventions: [*man, {at: 0, target: TIC-101.plant.K, value: 0.7, lanes: [1]}]
  a fault in the twin alone:
    interventions: [*man, {at: 1h, target: TIC-101, fault: sensor_bias, lanes: [1]}]
  a stuck valve in place of MAN:
    interventions: [{at: 0, target: TIC-101, fault: valve_stuck, lanes: [1]}]
