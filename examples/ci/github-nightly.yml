# Copy this to .github/workflows/nemesis.yml, and name your own target file.
name: nemesis

on:
  schedule:
    - cron: "0 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  campaign:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: stable
      - run: go install github.com/nemesis/nemesis/cmd/nemesis@latest
      - run: nemesis campaign --target mystore.yaml --budget 30m
      - run: cat nemesis-runs/latest/summary.md >> "$GITHUB_STEP_SUMMARY"
        if: always()
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: nemesis-report
          path: nemesis-runs/latest/
