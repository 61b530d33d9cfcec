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
    timeout-minutes: 150
    steps:
      - uses: actions/checkout@v4

      # The pinned environment takes gigabytes, so it is kept once and not for each commit.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/tenon/env
          key: environment-${{ hashFiles('environment.yml') }}

      - id: results
        uses: actions/cache/restore@v4
        with:
          path: |
            ~/.cache/tenon/ccache
            ~/.cache/tenon/tidy
          key: results-${{ hashFiles('environment.yml') }}-${{ github.sha }}
          restore-keys: results-${{ hashFiles('environment.yml') }}-

      - run: .ci/run
        timeout-minutes: 140

      # A run that fails, or runs out of time, still spares the next one its compiling.
      - if: ${{ !cancelled() && steps.results.outputs.cache-hit != 'true' }}
        uses: actions/cache/save@v4
        with:
          path: |
            ~/.cache/tenon/ccache
            ~/.cache/tenon/tidy
          key: ${{ steps.results.outputs.cache-primary-key }}
