name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      # The pinned environment, and the caches of the compiler and of clang-tidy.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/tenon
          key: tenon-${{ hashFiles('environment.yml') }}-${{ github.sha }}
          restore-keys: tenon-${{ hashFiles('environment.yml') }}-
      - run: .ci/run
