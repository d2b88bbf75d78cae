name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    container:
      # .ci/run installs Debian's packages. The tests start sandboxes and containers, which takes privileges and a
      # volume that is not itself an overlay.
      image: python:3.11-bookworm
      options: --privileged --volume /var/lib/containers
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # the rules are checked on the commits since the base
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --system --add safe.directory '*'
      - run: .ci/run
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
