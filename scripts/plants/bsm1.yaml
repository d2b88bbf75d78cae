# The BSM1 wastewater plant without its controllers (Alex et al. 2008).
duration: 60
models:
  bsm1:
    time: h
    parameters:
      muH: 4
      KS: 10
      KOH: 0.2
      KNO: 0.5
      bH: 0.3
      muA: 0.5
      KNH: 1
      KOA: 0.4
      bA: 0.05
      etag: 0.8
      ka: 0.05
      kh: 3
      KX: 0.1
      etah: 0.8
      YH: 0.67
      YA: 0.24
      fP: 0.08
      iXB: 0.08
      iXP: 0.06
      v0m: 250
      v0: 474
      rh: 0.000576
      rp: 0.00286
      fns: 0.00228
      V: [1000, 1000, 1333, 1333, 1333]
      Qr: 18446
      Qw: 385
      Xinit: [12, 18, 30, 70, 350, 350, 350, 350, 350, 6400]
    ports:
      SI0: 30
      SS0: 69.5
      XI0: 51.2
      XS0: 202.32
      XBH0: 28.17
      XBA0: 0
      XP0: 0
      SO0: 0
      SNO0: 0
      SNH0: 31.56
      SND0: 6.95
      XND0: 10.59
      SALK0: 7
      Q0: 18446
      Qa: 55338
      KLa: [0, 0, 240, 240, 84]
    states:
      SI[1..5]: {initial: 30, start: steady}
      SS[1..5]: {initial: 2, start: steady}
      XI[1..5]: {initial: 1100, start: steady}
      XS[1..5]: {initial: 60, start: steady}
      XBH[1..5]: {initial: 2500, start: steady}
      XBA[1..5]: {initial: 150, start: steady}
      XP[1..5]: {initial: 450, start: steady}
      SO[1..5]: {initial: 1, start: steady}
      SNO[1..5]: {initial: 6, start: steady}
      SNH[1..5]: {initial: 5, start: steady}
      SND[1..5]: {initial: 1, start: steady}
      XND[1..5]: {initial: 4, start: steady}
      SALK[1..5]: {initial: 4.5, start: steady}
      X[i in 1..10]: {initial: 'Xinit[i]', start: steady}
      LSI[1..10]: {initial: 30, start: steady}
      LSS[1..10]: {initial: 2, start: steady}
      LSO[1..10]: {initial: 1, start: steady}
      LSNO[1..10]: {initial: 6, start: steady}
      LSNH[1..10]: {initial: 5, start: steady}
      LSND[1..10]: {initial: 1, start: steady}
      LSALK[1..10]: {initial: 4.5, start: steady}
    signals: {'p1[i in 1..5]': 'muH*SS[i]/(KS+SS[i])*SO[i]/(KOH+SO[i])*XBH[i]', 'p2[i in 1..5]': 'muH*SS[i]/(KS+SS[i])*KOH/(KOH+SO[i])*SNO[i]/(KNO+SNO[i])*etag*XBH[i]',
      'p3[i in 1..5]': 'muA*SNH[i]/(KNH+SNH[i])*SO[i]/(KOA+SO[i])*XBA[i]', 'p4[i in 1..5]': 'bH*XBH[i]', 'p5[i in 1..5]': 'bA*XBA[i]',
      'p6[i in 1..5]': 'ka*SND[i]*XBH[i]', 'p7[i in 1..5]': 'kh*XS[i]/(KX*XBH[i]+XS[i])*(SO[i]/(KOH+SO[i])+etah*KOH/(KOH+SO[i])*SNO[i]/(KNO+SNO[i]))*XBH[i]',
      'p8[i in 1..5]': 'p7[i]*XND[i]/XS[i]', Q: Q0+Qa+Qr, Xf: '0.75*(XI[5]+XS[5]+XBH[5]+XBA[5]+XP[5])', up: (Q0-Qw)/1500,
      dn: (Qr+Qw)/1500, 'Js[i in 1..10]': 'X[i]*max(0,min(v0m,v0*(exp(-rh*(X[i]-fns*Xf))-exp(-rp*(X[i]-fns*Xf)))))', 'J[i in 1..4]': 'min(Js[i],Js[i+1])
        if X[i+1]>3000 else Js[i]', 'J[i in 5..9]': 'min(Js[i],Js[i+1])', SIr: 'LSI[10]', SSr: 'LSS[10]', XIr: 'XI[5]*X[10]/Xf',
      XSr: 'XS[5]*X[10]/Xf', XBHr: 'XBH[5]*X[10]/Xf', XBAr: 'XBA[5]*X[10]/Xf', XPr: 'XP[5]*X[10]/Xf', SOr: 'LSO[10]', SNOr: 'LSNO[10]',
      SNHr: 'LSNH[10]', SNDr: 'LSND[10]', XNDr: 'XND[5]*X[10]/Xf', SALKr: 'LSALK[10]'}
    rates: {'SI[1]': '((Q0*SI0+Qa*SI[5]+Qr*SIr-Q*SI[1])/V[1]+0)/24', 'SI[i in 2..5]': '(Q*(SI[i-1]-SI[i])/V[i]+0)/24', 'SS[1]': '((Q0*SS0+Qa*SS[5]+Qr*SSr-Q*SS[1])/V[1]+-(p1[1]+p2[1])/YH+p7[1])/24',
      'SS[i in 2..5]': '(Q*(SS[i-1]-SS[i])/V[i]+-(p1[i]+p2[i])/YH+p7[i])/24', 'XI[1]': '((Q0*XI0+Qa*XI[5]+Qr*XIr-Q*XI[1])/V[1]+0)/24',
      'XI[i in 2..5]': '(Q*(XI[i-1]-XI[i])/V[i]+0)/24', 'XS[1]': '((Q0*XS0+Qa*XS[5]+Qr*XSr-Q*XS[1])/V[1]+(1-fP)*(p4[1]+p5[1])-p7[1])/24',
      'XS[i in 2..5]': '(Q*(XS[i-1]-XS[i])/V[i]+(1-fP)*(p4[i]+p5[i])-p7[i])/24', 'XBH[1]': '((Q0*XBH0+Qa*XBH[5]+Qr*XBHr-Q*XBH[1])/V[1]+p1[1]+p2[1]-p4[1])/24',
      'XBH[i in 2..5]': '(Q*(XBH[i-1]-XBH[i])/V[i]+p1[i]+p2[i]-p4[i])/24', 'XBA[1]': '((Q0*XBA0+Qa*XBA[5]+Qr*XBAr-Q*XBA[1])/V[1]+p3[1]-p5[1])/24',
      'XBA[i in 2..5]': '(Q*(XBA[i-1]-XBA[i])/V[i]+p3[i]-p5[i])/24', 'XP[1]': '((Q0*XP0+Qa*XP[5]+Qr*XPr-Q*XP[1])/V[1]+fP*(p4[1]+p5[1]))/24',
      'XP[i in 2..5]': '(Q*(XP[i-1]-XP[i])/V[i]+fP*(p4[i]+p5[i]))/24', 'SO[1]': '((Q0*SO0+Qa*SO[5]+Qr*SOr-Q*SO[1])/V[1]+-(1-YH)/YH*p1[1]-(4.57-YA)/YA*p3[1]+KLa[1]*(8-SO[1]))/24',
      'SO[i in 2..5]': '(Q*(SO[i-1]-SO[i])/V[i]+-(1-YH)/YH*p1[i]-(4.57-YA)/YA*p3[i]+KLa[i]*(8-SO[i]))/24', 'SNO[1]': '((Q0*SNO0+Qa*SNO[5]+Qr*SNOr-Q*SNO[1])/V[1]+-(1-YH)/(2.86*YH)*p2[1]+p3[1]/YA)/24',
      'SNO[i in 2..5]': '(Q*(SNO[i-1]-SNO[i])/V[i]+-(1-YH)/(2.86*YH)*p2[i]+p3[i]/YA)/24', 'SNH[1]': '((Q0*SNH0+Qa*SNH[5]+Qr*SNHr-Q*SNH[1])/V[1]+-iXB*(p1[1]+p2[1])-(iXB+1/YA)*p3[1]+p6[1])/24',
      'SNH[i in 2..5]': '(Q*(SNH[i-1]-SNH[i])/V[i]+-iXB*(p1[i]+p2[i])-(iXB+1/YA)*p3[i]+p6[i])/24', 'SND[1]': '((Q0*SND0+Qa*SND[5]+Qr*SNDr-Q*SND[1])/V[1]+-p6[1]+p8[1])/24',
      'SND[i in 2..5]': '(Q*(SND[i-1]-SND[i])/V[i]+-p6[i]+p8[i])/24', 'XND[1]': '((Q0*XND0+Qa*XND[5]+Qr*XNDr-Q*XND[1])/V[1]+(iXB-fP*iXP)*(p4[1]+p5[1])-p8[1])/24',
      'XND[i in 2..5]': '(Q*(XND[i-1]-XND[i])/V[i]+(iXB-fP*iXP)*(p4[i]+p5[i])-p8[i])/24', 'SALK[1]': '((Q0*SALK0+Qa*SALK[5]+Qr*SALKr-Q*SALK[1])/V[1]+-iXB/14*p1[1]+((1-YH)/(14*2.86*YH)-iXB/14)*p2[1]-(iXB/14+1/(7*YA))*p3[1]+p6[1]/14)/24',
      'SALK[i in 2..5]': '(Q*(SALK[i-1]-SALK[i])/V[i]+-iXB/14*p1[i]+((1-YH)/(14*2.86*YH)-iXB/14)*p2[i]-(iXB/14+1/(7*YA))*p3[i]+p6[i]/14)/24',
      'X[1]': '(up*(X[2]-X[1])-J[1])/0.4/24', 'X[i in 2..4]': '(up*(X[i+1]-X[i])+J[i-1]-J[i])/0.4/24', 'X[5]': '((up+dn)*(Xf-X[5])+J[4]-J[5])/0.4/24',
      'X[i in 6..9]': '(dn*(X[i-1]-X[i])+J[i-1]-J[i])/0.4/24', 'X[10]': '(dn*(X[9]-X[10])+J[9])/0.4/24', 'LSI[i in 1..4]': 'up*(LSI[i+1]-LSI[i])/0.4/24',
      'LSI[5]': '(up+dn)*(SI[5]-LSI[5])/0.4/24', 'LSI[i in 6..10]': 'dn*(LSI[i-1]-LSI[i])/0.4/24', 'LSS[i in 1..4]': 'up*(LSS[i+1]-LSS[i])/0.4/24',
      'LSS[5]': '(up+dn)*(SS[5]-LSS[5])/0.4/24', 'LSS[i in 6..10]': 'dn*(LSS[i-1]-LSS[i])/0.4/24', 'LSO[i in 1..4]': 'up*(LSO[i+1]-LSO[i])/0.4/24',
      'LSO[5]': '(up+dn)*(SO[5]-LSO[5])/0.4/24', 'LSO[i in 6..10]': 'dn*(LSO[i-1]-LSO[i])/0.4/24', 'LSNO[i in 1..4]': 'up*(LSNO[i+1]-LSNO[i])/0.4/24',
      'LSNO[5]': '(up+dn)*(SNO[5]-LSNO[5])/0.4/24', 'LSNO[i in 6..10]': 'dn*(LSNO[i-1]-LSNO[i])/0.4/24', 'LSNH[i in 1..4]': 'up*(LSNH[i+1]-LSNH[i])/0.4/24',
      'LSNH[5]': '(up+dn)*(SNH[5]-LSNH[5])/0.4/24', 'LSNH[i in 6..10]': 'dn*(LSNH[i-1]-LSNH[i])/0.4/24', 'LSND[i in 1..4]': 'up*(LSND[i+1]-LSND[i])/0.4/24',
      'LSND[5]': '(up+dn)*(SND[5]-LSND[5])/0.4/24', 'LSND[i in 6..10]': 'dn*(LSND[i-1]-LSND[i])/0.4/24', 'LSALK[i in 1..4]': 'up*(LSALK[i+1]-LSALK[i])/0.4/24',
      'LSALK[5]': '(up+dn)*(SALK[5]-LSALK[5])/0.4/24', 'LSALK[i in 6..10]': 'dn*(LSALK[i-1]-LSALK[i])/0.4/24'}
units:
- {id: P, template: bsm1}
output:
  signals: ['P.SNH[5]', 'P.SNO[5]', 'P.SO[5]', 'P.SS[5]', 'P.XBH[5]', 'P.X[1]', 'P.X[10]', 'P.LSNH[1]']
