# A tenth more on one weight moves a share by less than the check can tell.
free: [plan.production.next.*]
x-plan: &plan
  start: mid
  maintenance: [{task: calibrate, target: TT-101, first: 3d, every: 10d}]
x-rules: &rules
  next: {low: {mid: 1}, mid: {low: 0.2, high: 0.8}, high: {low: 0.7, mid: 0.3}}
  campaign: {uniform: [36h, 4d]}
  over: 2h
correct:
  weights in per cent, and each calibration listed:
    plan:
      start: mid
      production: {<<: *rules, next: {low: [mid], mid: {high: 80, low: 20}, high: {mid: 30, low: 70}}}
      maintenance:
        - {at: 3d, task: calibrate, target: TIC-101}
        - {at: 13d, task: calibrate, target: TIC-101}
        - {at: 23d, task: calibrate, target: TIC-101}
wrong:
  70 % in place of 80 %:
    plan: {<<: *plan, production: {<<: *rules, next: {low: [mid], mid: {low: 0.3, high: 0.7}, high: {low: 0.7, mid: 0.3}}}}
  a fixed list:
    plan: {<<: *plan, production: [{at: 2d, to: high, over: 2h}, {at: 5d, to: low, over: 2h}, {at: 8d, to: mid, over: 2h}]}
  a cycle:
    plan: {<<: *plan, production: {cycle: [mid, high, low], campaign: {uniform: [36h, 4d]}, over: 2h}}
  even odds:
    plan: {<<: *plan, production: {<<: *rules, next: {low: [mid], mid: [low, high], high: {low: 0.7, mid: 0.3}}}}
  a move that is not allowed:
    plan: {<<: *plan, production: {<<: *rules, next: {low: {mid: 0.97, high: 0.03}, mid: {low: 0.2, high: 0.8}, high: {low: 0.7, mid: 0.3}}}}
  lengths that are not uniform:
    plan: {<<: *plan, production: {<<: *rules, campaign: {loguniform: [36h, 4d]}}}
  one length:
    plan: {<<: *plan, production: {<<: *rules, campaign: 66h}}
  another first regime:
    plan: {<<: *plan, start: low, production: *rules}
