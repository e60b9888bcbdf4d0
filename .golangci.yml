version: "2"

run:
  build-tags: [chaos, upgrade, chart, examples]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exptostd
    - forcetypeassert
    - funlen
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - godox
    - intrange
    - makezero
    - mirror
    - modernize
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - predeclared
    - reassign
    - revive
    - sloglint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        model:
          files: ["**/e2e/model/*.go"]
          list-mode: strict
          allow: [$gostd, doorbuster/e2e/rig, doorbuster/internal/testbed] # the model shares no code with the product
    errcheck:
      exclude-functions:
        - (github.com/jackc/pgx/v5.Tx).Rollback
    funlen:
      lines: 70
      statements: 45
    gocognit:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,*testing.B,testing.TB" }]
        - name: file-length-limit
          arguments: [{ max: 400 }]
        - name: var-naming
          arguments: [[], [], [{ skipPackageNameChecks: true }]]
    staticcheck:
      checks: [all, -QF1008]
  exclusions:
    presets: [std-error-handling]
    rules:
      # A table of cases is long without being hard to read.
      - path: _test\.go
        linters: [funlen, noctx, unparam]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [doorbuster]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
