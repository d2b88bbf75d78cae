# Harbor keeps a container alive with `sleep`, which ignores the request to stop. Compose would wait ten seconds.
services:
  main:
    stop_grace_period: 0s
