# The Tennessee Eastman plant under plant-wide control, with its 20 disturbances as faults.
#
# The process is that of Downs and Vogel, "A plant-wide industrial process control problem", Computers & Chemical
# Engineering 17 (1993). Its constants, and the loops and their tuning, are those of the public simulator that Russell,
# Chiang and Braatz used for their fault-detection data (University of Illinois, 1998-2002).
#
# Gases A, C, D and E react to the liquids G and H. B is inert, and F is a by-product. The reactor's vapour is partly
# condensed in the separator. What stays gas is purged or compressed back, and the liquid is stripped with the A+C feed.
#
# The number in each tag is that of the measurement: PT-7 is XMEAS(7). TE.valve[n] is XMV(n), and idv4 is IDV(4).
# To try a disturbance, add:  interventions: [{at: 8h, target: TE, fault: idv4}]
seed: 1993
duration: 48h
dt: 3s
init: none  # the states below are the base case

models:
  # Inside, units are those of the constants: lbmol, ft3, mmHg, MMBtu, degC and hours.
  # Components 1 to 8 are A to H. Streams: 1 A feed, 2 D feed, 3 E feed, 4 A+C feed, 5 stripper overhead,
  # 6 reactor feed, 7 reactor product, 8 recycle, 9 purge, 10 separator underflow, 11 product.
  eastman:
    time: h
    parameters:
      R: 998.9  # mmHg ft3 / (lbmol K)
      M: [2, 25.4, 28, 32, 46, 48, 62, 76]
      antoine[1..3][4..8]:  # ln of the vapour pressure is a + b / (T + c)
        - [15.92, 16.35, 16.35, 16.43, 17.21]
        - [-1444, -2114, -2114, -2748, -3318]
        - [259, 265.5, 265.5, 232.9, 249.6]
      density[0..2][1..8]:  # of the liquid, in lb/ft3, by powers of T
        - [1, 1, 1, 23.3, 33.9, 32.8, 49.9, 50.5]
        - [0, 0, 0, -0.07, -0.0957, -0.0995, -0.0191, -0.0541]
        - [0, 0, 0, -2.0e-4, -1.52e-4, -2.33e-4, -4.25e-4, -1.5e-4]
      liquid[0..2][1..8]:  # heat capacity in Btu / (lb degF), by powers of T
        - [1, 1, 1, 0.96, 0.573, 0.652, 0.515, 0.471]
        - [0, 0, 0, 8.7e-3, 2.41e-3, 2.18e-3, 5.65e-4, 8.7e-4]
        - [0, 0, 0, 4.81e-5, 1.82e-5, 1.94e-5, 3.82e-6, 2.62e-6]
      gas[0..2][1..8]:
        - [3.411, 0.3799, 0.2491, 0.3567, 0.3463, 0.393, 0.17, 0.15]
        - [7.18e-4, 1.08e-3, 1.36e-5, 8.51e-4, 8.96e-4, 1.02e-3, 0, 0]
        - [6.0e-7, -3.98e-7, -3.93e-8, -3.12e-7, -3.27e-7, -3.12e-7, 0, 0]
      latent: [1, 1, 1, 86.7, 160, 160, 225, 209]  # Btu/lb
      yields[1..4][1..8]:
        - [-1, 0, -1, -1, 0, 0, 1, 0]    # A + C + D -> G
        - [-1, 0, -1, 0, -1, 0, 0, 1]    # A + C + E -> H
        - [-1, 0, 0, 0, -1, 1, 0, 0]     # A + E -> F
        - [0, 0, 0, -1.5, 0, 1, 0, 0]    # 3 D -> 2 F
      z1: [0.9999, 0.0001, 0, 0, 0, 0, 0, 0]  # the mole fractions of the pure feeds
      z2: [0, 0.0001, 0, 0.9999, 0, 0, 0, 0]
      z3: [0, 0, 0, 0, 0.9999, 0.0001, 0, 0]
      stripped[1..3]: [0.995, 0.991, 0.99]  # the share of each gas that leaves the stripper overhead
      volatility[4..8]: [8.501, 11.402, 11.795, 0.048, 0.0242]
      valve_lag: [8, 8, 6, 9, 7, 5, 5, 5, 120, 5, 5, 5]  # s

      # What the disturbances change.
      A_in_4: 0.485
      extra_B: 0
      D_feed_temp: 45
      reactor_water_temp: 35
      condenser_water_temp: 40
      A_supply: 1
      C_supply: 1
      varies_composition: 0
      varies_D_temp: 0
      varies_C_temp: 0
      varies_reactor_water: 0
      varies_condenser_water: 0
      varies_kinetics: 0
      varies_steam: 0
      fouls_reactor: 0
      fouls_condenser: 0
      chokes_vapour: 0
      sticks_reactor_water: 0
      sticks_condenser_water: 0
      sticks_others: 0

    faults:
      idv1: {parameter: A_in_4, acts: offset, magnitude: -0.03, note: "Less A and more C in stream 4"}
      idv2: {parameter: extra_B, acts: offset, magnitude: 0.005, note: "More B in stream 4"}
      idv3: {parameter: D_feed_temp, acts: offset, magnitude: 5}
      idv4: {parameter: reactor_water_temp, acts: offset, magnitude: 5}
      idv5: {parameter: condenser_water_temp, acts: offset, magnitude: 5}
      idv6: {parameter: A_supply, acts: factor, magnitude: 0, note: "The A feed is lost"}
      idv7: {parameter: C_supply, acts: factor, magnitude: 0.8, note: "The header of stream 4 loses pressure"}
      idv8: {parameter: varies_composition, acts: offset, magnitude: 1, over: 30min}
      idv9: {parameter: varies_D_temp, acts: offset, magnitude: 1, over: 30min}
      idv10: {parameter: varies_C_temp, acts: offset, magnitude: 1, over: 1h}
      idv11: {parameter: varies_reactor_water, acts: offset, magnitude: 1, over: 15min}
      idv12: {parameter: varies_condenser_water, acts: offset, magnitude: 1, over: 15min}
      idv13: {parameter: varies_kinetics, acts: offset, magnitude: 1, over: 2h}
      idv14: {parameter: sticks_reactor_water, acts: offset, magnitude: 2, note: "In % of travel"}
      idv15: {parameter: sticks_condenser_water, acts: offset, magnitude: 2}
      idv16: {parameter: varies_steam, acts: offset, magnitude: 1, over: 30min}
      idv17: {parameter: fouls_reactor, acts: offset, magnitude: 0.35, over: 2h}
      idv18: {parameter: fouls_condenser, acts: offset, magnitude: 0.25, over: 3h}
      idv19: {parameter: sticks_others, acts: offset, magnitude: 2, note: "Valves 5, 7, 8 and 9"}
      idv20: {parameter: chokes_vapour, acts: offset, magnitude: 0.25, over: 2h}

    ports:
      command: &base_valves [63.05263039, 53.97970677, 24.64355755, 61.30192144, 22.21, 40.06374673,
                             38.1003437, 46.53415582, 47.44573456, 41.10581288, 18.11349055, 50]
      wander[1..9]: 0   # random, between -1 and 1
      deposit[1..3]: 0  # random, between 0 and 1

    states:
      # Holdups. In the reactor and the separator, A, B and C are in the vapour, and the rest in the liquid.
      n_reactor: [10.40491389, 4.363996017, 7.570059737, 0.4230042431, 24.15513437, 2.942597645, 154.3770655, 159.186596]
      n_separator: [63.75581199, 26.74026066, 46.38532432, 0.2464521543, 15.20484404, 1.852266172, 52.44639459, 41.20394008]
      n_stripper: [0.4306056376, 0.0079906200783, 0.9056036089, 0.016054258216, 0.7509759687, 0.088582855955, 48.27726193, 39.38459028]
      n_header: [107.7562698, 29.77250546, 88.32481135, 23.03929507, 62.85848794, 5.546318688, 11.92244772, 5.555448243]
      T[1..4]: [120.4, 80.10940226, 65.73102903, 86.12011494]  # reactor, separator, stripper, feed header
      T_water: [94.59927549, 77.29698353]  # leaving the reactor and the condenser
      valve: *base_valves

    signals:
      # The feeds.
      z4[1]: A_in_4 - 0.487438 * extra_B + 0.03 * varies_composition * wander[1]
      z4[2]: 0.005 + extra_B + 0.003 * varies_composition * wander[2]
      z4[3]: 1 - z4[1] - z4[2]
      z4[4..8]: 0
      T[5]: 45  # streams 1 and 3
      T[6]: D_feed_temp + 10 * varies_D_temp * wander[3]
      T[7]: 45 + 10 * varies_C_temp * wander[4]
      F1: valve[3] * A_supply
      F2: 4 * valve[1]
      F3: 4 * valve[2]
      F4: 15 * valve[4] * C_supply + 1e-10

      # Molar enthalpies and heat capacities, at each of the temperatures.
      h_gas[k in 1..7][i in 1..8]: >-
        1e-6 * M[i] * (latent[i] + 1.8 * T[k] * (gas[0][i] + T[k] * (gas[1][i] / 2 + T[k] * (gas[2][i] / 3))))
      h_liquid[k in 1..3][i in 1..8]: >-
        1.8e-6 * M[i] * T[k] * (liquid[0][i] + T[k] * (liquid[1][i] / 2 + T[k] * (liquid[2][i] / 3)))
      c_liquid[k in 1..3][i in 1..8]: 1.8e-6 * M[i] * (liquid[0][i] + T[k] * (liquid[1][i] + T[k] * liquid[2][i]))
      u_header[i in 1..8]: h_gas[4][i] - 3.57696e-6 * (T[4] + 273.15)
      c_header[i in 1..8]: 1.8e-6 * M[i] * (gas[0][i] + T[4] * (gas[1][i] + T[4] * gas[2][i])) - 3.57696e-6

      # Liquid volumes, and partial pressures by the ideal gas law and Raoult's.
      molar_volume[k in 1..3][i in 1..8]: M[i] / (density[0][i] + T[k] * (density[1][i] + T[k] * density[2][i]))
      V_reactor: sum(n_reactor[i] * molar_volume[1][i] for i in 4..8)
      V_separator: sum(n_separator[i] * molar_volume[2][i] for i in 4..8)
      V_stripper: sum(n_stripper[i] * molar_volume[3][i] for i in 1..8)
      x_reactor[i in 4..8]: n_reactor[i] / sum(n_reactor[4..8])
      x10[1..3]: 0
      x10[i in 4..8]: n_separator[i] / sum(n_separator[4..8])
      x11[i in 1..8]: n_stripper[i] / sum(n_stripper)
      saturation[k in 1..2][i in 4..8]: exp(antoine[1][i] + antoine[2][i] / (T[k] + antoine[3][i]))
      p[i in 1..3]: n_reactor[i] * (R * (T[1] + 273.15) / (1300 - V_reactor))
      p[i in 4..8]: x_reactor[i] * saturation[1][i]
      p_separator[i in 1..3]: n_separator[i] * (R * (T[2] + 273.15) / (3500 - V_separator))
      p_separator[i in 4..8]: x10[i] * saturation[2][i]
      P_reactor: sum(p)
      P_separator: sum(p_separator)
      P_header: sum(n_header) * R * (T[4] + 273.15) / 5000
      y6[i in 1..8]: n_header[i] / sum(n_header)
      y7[i in 1..8]: p[i] / P_reactor
      y8[i in 1..8]: p_separator[i] / P_separator

      # The reactions, in the reactor's vapour.
      RT: 1.987 * (T[1] + 273.15)
      drive: (1300 - V_reactor) * max(p[1], 0) ** 1.1544 * max(p[3], 0) ** 0.3735
      side: (1300 - V_reactor) * exp(53.4060443 - 60000 / RT) * p[1]
      r[1]: exp(31.5859536 - 40000 / RT) * drive * p[4] * (1 + 0.25 * varies_kinetics * wander[7])
      r[2]: exp(3.00094014 - 20000 / RT) * drive * p[5] * (1 + 0.25 * varies_kinetics * wander[8])
      r[3]: side * p[5]
      r[4]: 0.767488334 * side * p[4]

      # Flows that the pressures drive, and the compressor with its spill-back valve.
      M8: sum(y8[i] * M[i] for i in 1..8)
      F6: 1937.6 * sqrt(max(P_header - P_reactor, 0)) / sum(y6[i] * M[i] for i in 1..8)
      F7: >-
        4574.21 * sqrt(max(P_reactor - P_separator, 0)) * (1 - chokes_vapour * deposit[3])
        / sum(y7[i] * M[i] for i in 1..8)
      compressed: 280275 * (1 + (1 - clip(P_header / P_separator, 1, 1.3) ** 3) / 1.197)
      work: 3.57696e-6 * compressed / M8 * (T[2] + 273.15) * (P_header / P_separator - 1)
      F8: max(compressed - 53.349 * valve[5] * sqrt(max(P_header - P_separator, 0)), 0.001) / M8
      F9: 0.151169 * valve[6] * sqrt(max(P_separator - 760, 0)) / M8
      F10: 15 * valve[7]
      F11: 10 * valve[8]

      # The stripper sends a share of each component overhead.
      stripping: F4 * (363.744 / (177 - T[3]) - 2.22579488)
      to_stripper[i in 1..8]: F4 * z4[i] + F10 * x10[i]
      f5[i in 1..3]: stripped[i] * to_stripper[i]
      f5[i in 4..8]: to_stripper[i] * volatility[i] * stripping / (F10 + volatility[i] * stripping)

      # Heat, counted into the process.
      agitation: 1.5 + valve[12] / 100
      wetted: clip(V_reactor / 312 - 0.25, 0, 1)
      Q_reactor: >-
        0.85549 * wetted * (2.75 * agitation - 0.5 * agitation ** 2 - 2.5) * (1 - fouls_reactor * deposit[1])
        * (T_water[1] - T[1])
      Q_condenser: >-
        0.404655 * (1 - 1 / (1 + (F7 / 3528.73) ** 4)) * (1 - fouls_condenser * deposit[2]) * (T_water[2] - T[1])
      Q_steam: 0.0003 * valve[9] * (1 + 0.25 * varies_steam * wander[9]) * max(100 - T[3], 0)
      water_in[1]: reactor_water_temp + 10 * varies_reactor_water * wander[5]
      water_in[2]: condenser_water_temp + 10 * varies_condenser_water * wander[6]

      # What each vessel gains: moles of each component, and the enthalpy that the streams carry.
      gain_reactor[i in 1..8]: F6 * y6[i] - F7 * y7[i] + sum(yields[j][i] * r[j] for j in 1..4)
      gain_separator[i in 1..8]: F7 * y7[i] - (F8 + F9) * y8[i] - F10 * x10[i]
      gain_stripper[i in 1..8]: to_stripper[i] - f5[i] - F11 * x11[i]
      gain_header[i in 1..8]: F1 * z1[i] + F2 * z2[i] + F3 * z3[i] + f5[i] + F8 * y8[i] - F6 * y6[i]
      H_feeds: >-
        F1 * sum(z1[i] * h_gas[5][i] for i in 1..8) + F2 * sum(z2[i] * h_gas[6][i] for i in 1..8)
        + F3 * sum(z3[i] * h_gas[5][i] for i in 1..8)
      H4: F4 * sum(z4[i] * h_gas[7][i] for i in 1..3)
      H5: sum(f5[i] * h_gas[3][i] for i in 1..8)
      H6: F6 * sum(y6[i] * h_gas[4][i] for i in 1..8)
      H7: F7 * sum(y7[i] * h_gas[1][i] for i in 1..8)
      h8: sum(y8[i] * h_gas[2][i] for i in 1..8)
      H8: F8 * h8 + work
      H10: F10 * sum(x10[i] * h_liquid[2][i] for i in 4..8)
      H11: F11 * sum(x11[i] * h_liquid[3][i] for i in 1..8)

      # What the instruments see, in metric units.
      kscmh: 0.359 / 35.3145
      A_feed: F1 * kscmh
      D_feed: 0.454 * F2 * sum(z2[i] * M[i] for i in 1..8)  # kg/h
      E_feed: 0.454 * F3 * sum(z3[i] * M[i] for i in 1..8)
      AC_feed: F4 * kscmh
      recycle: F8 * kscmh
      reactor_feed: F6 * kscmh
      purge: F9 * kscmh
      underflow: F10 * V_separator / sum(n_separator[4..8]) / 35.3145  # m3/h
      product: F11 * V_stripper / sum(n_stripper) / 35.3145
      steam: 472.16 * Q_steam  # kg/h
      power: 293.07 * work  # kW
      reactor_pressure: (P_reactor / 760 - 1) * 101.325  # kPa gauge
      separator_pressure: (P_separator / 760 - 1) * 101.325
      stripper_pressure: (P_header / 760 - 1) * 101.325
      reactor_level: (V_reactor - 84.6) / 6.667  # %
      separator_level: (V_separator - 27.5) / 2.9
      stripper_level: (V_stripper - 78.25) / 1.565
      reactor_volume: V_reactor / 35.3145  # m3
      separator_volume: V_separator / 35.3145
      stripper_volume: V_stripper / 35.3145
      reactor_temp: T[1]
      separator_temp: T[2]
      stripper_temp: T[3]
      reactor_water_out: T_water[1]
      condenser_water_out: T_water[2]
      feed_percent[i in 1..6]: 100 * y6[i]
      purge_percent[i in 1..8]: 100 * y8[i]
      product_percent[i in 4..8]: 100 * x11[i]
      reactor_water_friction: sticks_reactor_water
      condenser_water_friction: sticks_condenser_water
      other_friction: sticks_others

    rates:
      n_reactor[i in 1..8]: gain_reactor[i]
      n_separator[i in 1..8]: gain_separator[i]
      n_stripper[i in 1..8]: gain_stripper[i]
      n_header[i in 1..8]: gain_header[i]
      # Each energy balance, less the energy of the moles gained, over the heat capacity of the holdup.
      T[1]: >-
        (H6 - H7 + 0.06899381054 * r[1] + 0.05 * r[2] + Q_reactor - sum(h_liquid[1][i] * gain_reactor[i] for i in 4..8))
        / sum(n_reactor[i] * c_liquid[1][i] for i in 4..8)
      T[2]: >-
        (H7 - H8 - F9 * h8 - H10 + Q_condenser - sum(h_liquid[2][i] * gain_separator[i] for i in 4..8))
        / sum(n_separator[i] * c_liquid[2][i] for i in 4..8)
      T[3]: >-
        (H4 + H10 - H5 - H11 + Q_steam - sum(h_liquid[3][i] * gain_stripper[i] for i in 1..8))
        / sum(n_stripper[i] * c_liquid[3][i] for i in 1..8)
      T[4]: >-
        (H_feeds + H5 + H8 - H6 - sum(u_header[i] * gain_header[i] for i in 1..8))
        / sum(n_header[i] * c_header[i] for i in 1..8)
      T_water[1]: (5005.3 * valve[10] * (water_in[1] - T_water[1]) - Q_reactor * (1e6 / 1.8)) / 7060
      T_water[2]: (6006.36 * valve[11] * (water_in[2] - T_water[2]) - Q_condenser * (1e6 / 1.8)) / 11138
      valve[i in 1..12]: (command[i] - valve[i]) * (3600 / valve_lag[i])

x-loop: &loop {template: controller, sensor: ideal}
x-inner: &inner {template: controller, sensor: ideal, Ti: 0}
# An analyser's result comes one period and one step after its sample, and so just after its controller's scan.
x-gas-loop: &gas_loop {template: controller, sensor: ideal, span: [0, 100], sensor_period: 6min, sensor_delay: 363s, scan: 6min}
x-gas: &gas {sensor: ideal, span: [0, 100], period: 6min, delay: 363s}
x-liquid: &liquid {sensor: ideal, span: [0, 100], period: 15min, delay: 903s}

units:
  - {id: TE, template: eastman}
  # The public controllers add an error to the integral at once, and ours a scan later. To match them, FIC-5 and the
  # analysers' loops have the published Ti plus one scan, and a Kc that is larger in the same proportion.
  #
  # Loops that move valves. A proportional loop needs a setpoint far from its reading to open or shut its valve, and an
  # outer loop sets it within the inner one's span, so some spans are wide.
  - {<<: *inner, id: FIC-1, measures: TE.A_feed, sensor_noise: 0.0012, span: [-0.5, 2], Kc: 98.328, bias: 24.644}
  - {<<: *inner, id: FIC-2, measures: TE.D_feed, sensor_noise: 18, span: [0, 10000], Kc: 0.017209, bias: 63.053}
  - {<<: *inner, id: FIC-3, measures: TE.E_feed, sensor_noise: 22, span: [0, 12500], Kc: 0.01197, bias: 53.98}
  - {<<: *inner, id: FIC-4, measures: TE.AC_feed, sensor_noise: 0.05, span: [0, 25], Kc: 6.5574, bias: 61.302}
  - {<<: *inner, id: FIC-10, measures: TE.purge, sensor_noise: 0.0017, span: [-0.5, 1.5], Kc: 122, bias: 40.064}
  - {<<: *inner, id: FIC-19, measures: TE.steam, sensor_noise: 1.15, span: [-800, 1200], Kc: 0.08913, bias: 47.446}
  - {<<: *inner, id: LIC-12, measures: TE.separator_level, sensor_noise: 1, span: [-20, 150], sp: 50, Kc: 2.9429, bias: 38.1, action: direct}
  - {<<: *inner, id: LIC-15, measures: TE.stripper_level, sensor_noise: 1, span: [-40, 150], sp: 50, Kc: 2.3143, bias: 46.534, action: direct}
  - {<<: *loop, id: FIC-5, measures: TE.recycle, sensor_noise: 0.2, span: [0, 53], sp: 26.902, Kc: 0.6264, Ti: 4s, bias: 22.21, action: direct}
  - {<<: *loop, id: FIC-17, measures: TE.product, sensor_noise: 0.115, span: [0, 50], sp: 22.949, Kc: 2.3696, Ti: 2600s, bias: 18.114}
  - {<<: *loop, id: TIC-21, measures: TE.reactor_water_out, sensor_noise: 0.01, span: [0, 200], Kc: 1.04, Ti: 1452s, bias: 41.106, action: direct}
  # Loops that set other loops' setpoints.
  - {<<: *loop, id: LIC-8, cascade: FIC-4, measures: TE.reactor_level, sensor_noise: 0.5, span: [-10, 120], sp: 75, Kc: 1.3542, Ti: 3168s, bias: 37.3908}
  - {<<: *loop, id: TIC-9, cascade: TIC-21, measures: TE.reactor_temp, sensor_noise: 0.01, span: [0, 200], sp: 120.4, Kc: 14.15, Ti: 982s, bias: 47.2995,
     # In the public simulator this loop reaches TIC-21 one scan late, and Euler's method makes it a little later
     # still. The lag stands for that, and is fitted to the spread of TT-9 in the public run without a fault.
     sensor_delay: 3s, sensor_lag: 1.9s}
  - {<<: *loop, id: TIC-18, cascade: FIC-19, measures: TE.stripper_temp, sensor_noise: 0.01, span: [0, 130], Kc: 0.0299, Ti: 236s, bias: 51.5155}
  - {<<: *gas_loop, id: AIC-23, cascade: FIC-1, measures: "TE.feed_percent[1]", sensor_noise: 0.25, sp: 32.188, Kc: 8.1545, Ti: 3528s, bias: 30.0208}
  - {<<: *gas_loop, id: AIC-26, cascade: FIC-2, measures: "TE.feed_percent[4]", sensor_noise: 0.1, sp: 6.882, Kc: 5.3712, Ti: 3528s, bias: 36.64}
  - {<<: *gas_loop, id: AIC-27, cascade: FIC-3, measures: "TE.feed_percent[5]", sensor_noise: 0.25, sp: 18.776, Kc: 1.6964, Ti: 5429s, bias: 36.0744}
  - {<<: *gas_loop, id: AIC-30, cascade: FIC-10, measures: "TE.purge_percent[2]", sensor_noise: 0.1, sp: 13.823, Kc: 11.273, Ti: 6696s, bias: 41.856, action: direct}
  - {<<: *gas_loop, id: AIC-38, cascade: TIC-18, measures: "TE.product_percent[5]", sensor_noise: 0.01, sp: 0.8357, Kc: 218.53, Ti: 13308s, bias: 50.5623, action: direct,
     sensor_period: 15min, sensor_delay: 903s, scan: 15min}

instruments:
  - {tag: FT-6, measures: TE.reactor_feed, sensor: ideal, noise: 0.21, span: [0, 100]}
  - {tag: PT-7, measures: TE.reactor_pressure, sensor: ideal, noise: 0.3, span: [0, 4000]}
  - {tag: TT-11, measures: TE.separator_temp, sensor: ideal, noise: 0.01, span: [0, 200]}
  - {tag: PT-13, measures: TE.separator_pressure, sensor: ideal, noise: 0.3, span: [0, 4000]}
  - {tag: FT-14, measures: TE.underflow, sensor: ideal, noise: 0.125, span: [0, 100]}
  - {tag: PT-16, measures: TE.stripper_pressure, sensor: ideal, noise: 0.3, span: [0, 4000]}
  - {tag: JT-20, measures: TE.power, sensor: ideal, noise: 0.2, span: [0, 600]}
  - {tag: TT-22, measures: TE.condenser_water_out, sensor: ideal, noise: 0.01, span: [0, 200]}
  - {<<: *gas, tag: AT-24, measures: "TE.feed_percent[2]", noise: 0.1}
  - {<<: *gas, tag: AT-25, measures: "TE.feed_percent[3]", noise: 0.25}
  - {<<: *gas, tag: AT-28, measures: "TE.feed_percent[6]", noise: 0.025}
  - {<<: *gas, tag: AT-29, measures: "TE.purge_percent[1]", noise: 0.25}
  - {<<: *gas, tag: AT-31, measures: "TE.purge_percent[3]", noise: 0.25}
  - {<<: *gas, tag: AT-32, measures: "TE.purge_percent[4]", noise: 0.1}
  - {<<: *gas, tag: AT-33, measures: "TE.purge_percent[5]", noise: 0.25}
  - {<<: *gas, tag: AT-34, measures: "TE.purge_percent[6]", noise: 0.025}
  - {<<: *gas, tag: AT-35, measures: "TE.purge_percent[7]", noise: 0.05}
  - {<<: *gas, tag: AT-36, measures: "TE.purge_percent[8]", noise: 0.05}
  - {<<: *liquid, tag: AT-37, measures: "TE.product_percent[4]", noise: 0.01, span: [-1, 100]}
  - {<<: *liquid, tag: AT-39, measures: "TE.product_percent[6]", noise: 0.01}
  - {<<: *liquid, tag: AT-40, measures: "TE.product_percent[7]", noise: 0.5}
  - {<<: *liquid, tag: AT-41, measures: "TE.product_percent[8]", noise: 0.5}

custom:
  # Far from its usual pressure, the purge valve opens or shuts fully until the pressure is back.
  - {id: purge_valve, op: formula, formula: 100 if high else 0 if low else v, inputs: {v: FV-10, high: PAH-13, low: PAL-13}}
  - {id: stem_5, op: stiction, inputs: {u: FV-5, friction: TE.other_friction}}
  - {id: stem_7, op: stiction, inputs: {u: LV-12, friction: TE.other_friction}}
  - {id: stem_8, op: stiction, inputs: {u: LV-15, friction: TE.other_friction}}
  - {id: stem_9, op: stiction, inputs: {u: FV-19, friction: TE.other_friction}}
  - {id: stem_10, op: stiction, inputs: {u: TV-21, friction: TE.reactor_water_friction}}
  - {id: stem_11, op: stiction, inputs: {u: FV-17, friction: TE.condenser_water_friction}}

exogenous:
  - {target: "TE.command[1]", from: FV-2}         # D feed
  - {target: "TE.command[2]", from: FV-3}         # E feed
  - {target: "TE.command[3]", from: FV-1}         # A feed
  - {target: "TE.command[4]", from: FV-4}         # A+C feed
  - {target: "TE.command[5]", from: stem_5}       # compressor spill-back
  - {target: "TE.command[6]", from: purge_valve}
  - {target: "TE.command[7]", from: stem_7}       # separator underflow
  - {target: "TE.command[8]", from: stem_8}       # product
  - {target: "TE.command[9]", from: stem_9}       # stripper steam
  - {target: "TE.command[10]", from: stem_10}     # reactor cooling water
  - {target: "TE.command[11]", from: stem_11}     # condenser cooling water; 12, the agitator, stays at 50
  # These act only while their fault is in force.
  - {target: "TE.wander[1]", source: {kind: random_curve, amplitude: 1, shortest: 18min, longest: 42min}}
  - {target: "TE.wander[2]", source: {kind: random_curve, amplitude: 1, shortest: 18min, longest: 102min}}
  - {target: "TE.wander[3]", source: {kind: random_curve, amplitude: 1, shortest: 15min, longest: 45min}}
  - {target: "TE.wander[4]", source: {kind: random_curve, amplitude: 1, shortest: 18min, longest: 102min}}
  - {target: "TE.wander[5]", source: {kind: random_curve, amplitude: 1, shortest: 6min, longest: 24min}}
  - {target: "TE.wander[6]", source: {kind: random_curve, amplitude: 1, shortest: 6min, longest: 24min}}
  - {target: "TE.wander[7]", source: {kind: random_curve, amplitude: 1, shortest: 1h, longest: 3h}}
  - {target: "TE.wander[8]", source: {kind: random_curve, amplitude: 1, shortest: 1h, longest: 3h}}
  - {target: "TE.wander[9]", source: {kind: random_curve, amplitude: 1, shortest: 6min, longest: 54min}}
  - {target: "TE.deposit[1]", source: {kind: random_sawtooth, shortest: 30min, longest: 210min, fall: 6min}}
  - {target: "TE.deposit[2]", source: {kind: random_sawtooth, shortest: 1h, longest: 5h, fall: 6min}}
  - {target: "TE.deposit[3]", source: {kind: random_sawtooth, shortest: 30min, longest: 210min, fall: 6min}}

alarms:
  - {id: PAH-13, signal: PT-13, above: 2950, deadband: 316.3}
  - {id: PAL-13, signal: PT-13, below: 2300, deadband: 333.7}
  - {id: PSH-7, signal: TE.reactor_pressure, above: 3000, shutdown: true}
  - {id: TSH-9, signal: TE.reactor_temp, above: 175, shutdown: true}
  - {id: LSH-8, signal: TE.reactor_volume, above: 24, shutdown: true}
  - {id: LSL-8, signal: TE.reactor_volume, below: 2, shutdown: true}
  - {id: LSH-12, signal: TE.separator_volume, above: 12, shutdown: true}
  - {id: LSL-12, signal: TE.separator_volume, below: 1, shutdown: true}
  - {id: LSH-15, signal: TE.stripper_volume, above: 8, shutdown: true}
  - {id: LSL-15, signal: TE.stripper_volume, below: 1, shutdown: true}

output:
  every: 3min
  signals: ["*T-?", "*T-??", "*IC-*.sp", "*IC-*.out", "*IC-*.cv", "TE.valve[*]", "TE.n_*", "TE.*_temp", "TE.*_pressure", "TE.*_percent[*]"]

expect:
  - {id: pressure_holds, kind: stat, signal: PT-7, stat: mean, at_least: 2700, at_most: 2710}
  - {id: temperature_holds, kind: stat, signal: TT-9, stat: std, at_most: 0.03}
