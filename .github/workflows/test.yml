name: Test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - run: scripts/test

  # The tests need Linux audio servers, so the other systems run the product instead.
  install:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    steps:
      - uses: actions/checkout@v7
      - uses: astral-sh/setup-uv@v10.1.0
      - run: uv run --locked rtamt devices
      - run: uv run rtamt demo --save take.mid
      - name: Score the demo
        shell: bash
        run: >
          uv run rtamt evaluate rtamt/demo --json |
          uv run python -c "import json, sys; assert json.load(sys.stdin)['scores']['note']['f1'] > 90"
