correct:
  campaigns in a cycle:
    regimes: {one: {TIC-101.sp: 80}, two: {TIC-101.sp: 88}, three: {TIC-101.sp: 75}}
    plan: {production: {cycle: [one, two, three], campaign: {one: 5d, two: 7d, three: 8d}, over: 240min}}
  no first regime:
    regimes: {B: {TIC-101.sp: 88}, C: {TIC-101.sp: 75}}
    plan: {production: [{at: 12d, to: C, over: 4h}, {at: 5d, to: B, over: 4h}]}
  the first grade by a transition at 0:
    plan: {production: [{at: 0, to: A, over: 4h}, {at: 5d, to: B, over: 4h}, {at: 12d, to: C, over: 4h}]}
wrong:
  an intervention does the second grade's work:
    regimes: {A: {TIC-101.sp: 80}, B: {TIC-101.feed_temp: 25}, C: {TIC-101.sp: 75}}
    interventions: [{at: 5d, target: TIC-101.sp, value: 88, over: 4h}]
  ramps without a plan:
    regimes: null
    plan: null
    interventions: [{at: 5d, target: TIC-101.sp, value: 88, over: 4h}, {at: 12d, target: TIC-101.sp, value: 75, over: 4h}]
  the grades swapped:
    plan: {start: A, production: [{at: 5d, to: C, over: 4h}, {at: 12d, to: B, over: 4h}]}
  a fourth campaign:
    plan: {start: A, production: [{at: 5d, to: B, over: 4h}, {at: 12d, to: C, over: 4h}, {at: 19d, to: A, over: 4h}]}
  too sluggish to settle:
    units: [{id: TIC-101, template: temperature_loop, Kc: 0.2, Ti: 1h}]
  the feed changes with the grade:
    regimes: {A: {TIC-101.sp: 80}, B: {TIC-101.sp: 88, TIC-101.feed_temp: 30}, C: {TIC-101.sp: 75}}
  a ramp cut short:
    interventions: [{at: 5d2h, target: TIC-101.sp, value: 88}]
