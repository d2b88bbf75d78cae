# The Brusselator with diffusion along a line (Hairer and Wanner 1996).
duration: 10
dt: 0.05
init: none
models:
  m:
    parameters: {N: 100}
    states:
      u[i in 1..N]: 1 + sin(6.283185307179586 * i / (N + 1))
      v[1..N]: 3
    signals:
      a: (N + 1) ** 2 / 50
      out: u[N / 2]
    rates:
      u[i in 1..N]: 1 + u[i]**2 * v[i] - 4 * u[i] + a * ((u[i-1] if i > 1 else 1) - 2 * u[i] + (u[i+1] if i < N else 1))
      v[i in 1..N]: 3 * u[i] - u[i]**2 * v[i] + a * ((v[i-1] if i > 1 else 3) - 2 * v[i] + (v[i+1] if i < N else 3))
units: [{id: U, template: m}]
output: {signals: [U.out]}
