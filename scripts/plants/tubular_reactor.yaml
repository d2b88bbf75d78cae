# A tubular reactor with dispersion and a cooled wall, in 1,000 cells.
duration: 10
dt: 0.05
init: none
models:
  pfr:
    parameters: {N: 1000, Pe: 50, Da: 0.2, B: 3, beta: 2}
    ports: {cin: 1, Tin: 0}
    states:
      c[1..N]: 1
      T[1..N]: 0
    signals:
      r[i in 1..N]: Da*c[i]*exp(T[i]/(1+T[i]/20))
      D: N*N/Pe
      out: c[N]
    rates:
      c[1]: N*(cin-c[1])+D*(c[2]-c[1])-r[1]
      c[i in 2..N-1]: N*(c[i-1]-c[i])+D*(c[i+1]-2*c[i]+c[i-1])-r[i]
      c[N]: (N+D)*(c[N-1]-c[N])-r[N]
      T[1]: N*(Tin-T[1])+D*(T[2]-T[1])+B*r[1]-beta*T[1]
      T[i in 2..N-1]: N*(T[i-1]-T[i])+D*(T[i+1]-2*T[i]+T[i-1])+B*r[i]-beta*T[i]
      T[N]: (N+D)*(T[N-1]-T[N])+B*r[N]-beta*T[N]
units: [{id: R, template: pfr}]
output: {signals: [R.out]}
