version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - misspell
    - nilerr
    - unconvert
    - usetesting
  exclusions:
    presets:
      - std-error-handling
  settings:
    misspell:
      ignore-rules:
        - cancelled
    # Imports point down the list of packages in docs/architecture.md, never up.
    depguard:
      rules:
        reports:
          files:
            - "${config-path}/reports/**"
            - "!$test"
          deny:
            - pkg: github.com/nemesis/nemesis/harness
        targets:
          files:
            - "${config-path}/targets/**"
            - "!$test"
          deny:
            - pkg: github.com/nemesis/nemesis/harness
            - pkg: github.com/nemesis/nemesis/reports
        nemesis:
          files:
            - "${config-path}/nemesis/**"
            - "!$test"
          deny:
            - pkg: github.com/nemesis/nemesis/harness
            - pkg: github.com/nemesis/nemesis/reports
            - pkg: github.com/nemesis/nemesis/targets
        workload:
          files:
            - "${config-path}/workload/**"
            - "!$test"
          deny:
            - pkg: github.com/nemesis/nemesis/harness
            - pkg: github.com/nemesis/nemesis/reports
            - pkg: github.com/nemesis/nemesis/targets
            - pkg: github.com/nemesis/nemesis/nemesis
        checkers:
          files:
            - "${config-path}/linearizability/**"
            - "${config-path}/consensus/**"
            - "!$test"
          deny:
            - pkg: github.com/nemesis/nemesis/harness
            - pkg: github.com/nemesis/nemesis/reports
            - pkg: github.com/nemesis/nemesis/targets
            - pkg: github.com/nemesis/nemesis/nemesis
            - pkg: github.com/nemesis/nemesis/workload
        cluster:
          files:
            - "${config-path}/cluster/**"
            - "!$test"
          deny:
            - pkg: github.com/nemesis/nemesis/harness
            - pkg: github.com/nemesis/nemesis/reports
            - pkg: github.com/nemesis/nemesis/targets
            - pkg: github.com/nemesis/nemesis/nemesis
            - pkg: github.com/nemesis/nemesis/workload
            - pkg: github.com/nemesis/nemesis/linearizability
            - pkg: github.com/nemesis/nemesis/consensus
        history:
          files:
            - "${config-path}/history/**"
            - "${config-path}/verdict/**"
            - "!$test"
          deny:
            - pkg: github.com/nemesis/nemesis/harness
            - pkg: github.com/nemesis/nemesis/reports
            - pkg: github.com/nemesis/nemesis/targets
            - pkg: github.com/nemesis/nemesis/nemesis
            - pkg: github.com/nemesis/nemesis/workload
            - pkg: github.com/nemesis/nemesis/linearizability
            - pkg: github.com/nemesis/nemesis/consensus
            - pkg: github.com/nemesis/nemesis/cluster

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
