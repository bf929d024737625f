version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - exptostd
    - gocheckcompilerdirectives
    - gocritic
    - gosec
    - intrange
    - makezero
    - mirror
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign

  settings:
    depguard:
      rules:
        # The language is pure: time, randomness and data come in as arguments.
        language:
          files: ["**/asl/**"]
          list-mode: lax
          allow:
            - github.com/stepstead/stepstead/asl
            - github.com/stepstead/stepstead/internal/testenv # for tests; language-files denies it to the rest
          deny:
            - { pkg: github.com/stepstead/stepstead, desc: imports point toward asl and never out of it }
            - { pkg: go.temporal.io, desc: asl knows nothing of its drivers }
            - { pkg: github.com/temporalio, desc: asl knows nothing of its drivers }
            - { pkg: database/sql, desc: asl does no I/O }
            - { pkg: modernc.org/sqlite, desc: asl does no I/O }
            - { pkg: github.com/jackc, desc: asl does no I/O }
            - { pkg: net$, desc: asl does no I/O }
            - { pkg: net/http, desc: asl does no I/O }
            - { pkg: github.com/aws, desc: calls to AWS belong to the integrations }
        language-files:
          files: ["**/asl/**", "!$test"]
          deny:
            - { pkg: os, desc: asl does no I/O }
            - { pkg: github.com/stepstead/stepstead/internal, desc: imports point toward asl and never out of it }
        temporal-sdk:
          files:
            - "!$test"
            - "!${base-path}/*.go"
            - "!${base-path}/{activities,workflows,worker,codec,bench,e2e}/**"
            - "!${base-path}/internal/{service,devserver,testenv}/**"
            - "!${base-path}/examples/native/**" # a user's own workflow
          deny:
            - { pkg: go.temporal.io, desc: "only the adapter, the codec and what wires them know that the runtime is Temporal" }
        # Linking the Temporal server adds seconds to every build and test of a package.
        temporal-server:
          files: ["!**/internal/devserver/**"]
          deny:
            - { pkg: go.temporal.io/server, desc: only internal/devserver embeds the server }
            - { pkg: github.com/temporalio/ui-server, desc: only internal/devserver embeds the Web UI }
        devserver:
          files: ["!**/cmd/**", "!**/e2e/**", "!**/internal/devserver/**", "!${base-path}/*_test.go"]
          deny:
            - pkg: github.com/stepstead/stepstead/internal/devserver
              desc: only cmd, e2e and the library's tests may link the Temporal server
        # The order of the folders, lowest first after asl. Each rule denies one folder to all below it.
        below-source:
          files: ["!$test", "${base-path}/internal/chore/**"]
          deny: [{ pkg: github.com/stepstead/stepstead/internal/source, desc: &upward a folder imports only those below it }]
        below-secret:
          files: ["!$test", "${base-path}/internal/{chore,source}/**"]
          deny: [{ pkg: github.com/stepstead/stepstead/internal/secret, desc: *upward }]
        below-memory:
          files: ["!$test", "${base-path}/internal/{chore,source,secret}/**"]
          deny: [{ pkg: github.com/stepstead/stepstead/internal/memory, desc: *upward }]
        below-codec:
          files: ["!$test", "${base-path}/internal/{chore,source,secret,memory}/**"]
          deny: [{ pkg: github.com/stepstead/stepstead/codec, desc: *upward }]
        below-auth:
          files: ["!$test", "${base-path}/internal/{chore,source,secret,memory}/**", "${base-path}/codec/**"]
          deny: [{ pkg: github.com/stepstead/stepstead/internal/auth, desc: *upward }]
        below-task:
          files: ["!$test", "${base-path}/internal/{chore,source,secret,memory,auth}/**", "${base-path}/codec/**"]
          deny: [{ pkg: github.com/stepstead/stepstead/internal/task, desc: *upward }]
        below-store:
          files: ["!$test", "${base-path}/internal/{chore,source,secret,memory,auth,task}/**", "${base-path}/codec/**"]
          deny: [{ pkg: github.com/stepstead/stepstead/internal/store, desc: *upward }]
        below-integration:
          files: ["!$test", "${base-path}/internal/{chore,source,secret,memory,auth,task,store}/**", "${base-path}/codec/**"]
          deny: [{ pkg: github.com/stepstead/stepstead/internal/integration, desc: *upward }]
        below-engine:
          files: ["!$test", "${base-path}/internal/{chore,source,secret,memory,auth,task,store,integration}/**", "${base-path}/codec/**"]
          deny: [{ pkg: github.com/stepstead/stepstead/internal/engine, desc: *upward }]
        below-trigger:
          files: ["!$test", "${base-path}/internal/{chore,source,secret,memory,auth,task,store,integration,engine}/**", "${base-path}/codec/**"]
          deny: [{ pkg: github.com/stepstead/stepstead/internal/trigger, desc: *upward }]
        below-api:
          files: ["!$test", "${base-path}/internal/{chore,source,secret,memory,auth,task,store,integration,engine,trigger}/**", "${base-path}/codec/**"]
          deny: [{ pkg: github.com/stepstead/stepstead/internal/api, desc: *upward }]
        below-authoring:
          files: ["!$test", "${base-path}/internal/{chore,source,secret,memory,auth,task,store,integration,engine,trigger,api}/**", "${base-path}/codec/**"]
          deny: [{ pkg: github.com/stepstead/stepstead/internal/authoring, desc: *upward }]
        below-console:
          files: ["!$test", "${base-path}/internal/{chore,source,secret,memory,auth,task,store,integration,engine,trigger,api,authoring}/**", "${base-path}/codec/**"]
          deny: [{ pkg: github.com/stepstead/stepstead/internal/console, desc: *upward }]
        below-activities:
          files: ["!$test", "${base-path}/internal/{chore,source,secret,memory,auth,task,store,integration,engine,trigger,api,authoring,console}/**", "${base-path}/codec/**"]
          deny: [{ pkg: github.com/stepstead/stepstead/activities, desc: *upward }]
        below-workflows:
          files: ["!$test", "${base-path}/internal/{chore,source,secret,memory,auth,task,store,integration,engine,trigger,api,authoring,console}/**", "${base-path}/{codec,activities}/**"]
          deny: [{ pkg: github.com/stepstead/stepstead/workflows, desc: *upward }]
        below-worker:
          files: ["!$test", "${base-path}/internal/{chore,source,secret,memory,auth,task,store,integration,engine,trigger,api,authoring,console}/**", "${base-path}/{codec,activities,workflows}/**"]
          deny: [{ pkg: github.com/stepstead/stepstead/worker, desc: *upward }]
        below-service:
          files: ["!$test", "${base-path}/internal/{chore,source,secret,memory,auth,task,store,integration,engine,trigger,api,authoring,console}/**", "${base-path}/{codec,activities,workflows,worker}/**"]
          deny: [{ pkg: github.com/stepstead/stepstead/internal/service, desc: *upward }]

    exhaustive:
      default-signifies-exhaustive: true

    gosec:
      excludes:
        - G101 # takes any constant with "token" in its name for a password
        - G104 # errcheck does this
        - G115 # flags every integer conversion, bounded or not
        - G304 # reading the file that a user names is what the commands are for
        - G401 # States.Hash and S3 require MD5 and SHA-1
        - G404 # jitter and States.MathRandom need seeded, repeatable numbers
        - G501 # as G401
        - G505 # as G401

    govet:
      enable-all: true
      disable:
        - fieldalignment # fields are ordered for the reader
        - shadow # `if err := ...` is idiomatic

    nolintlint:
      require-explanation: true
      require-specific: true

    revive:
      enable-default-rules: true
      rules:
        - name: error-strings # as ST1005 below
          disabled: true
        - name: exported # a comment is due when the name leaves something unsaid
          disabled: true
        - name: unused-parameter # a name documents an interface's method even where it goes unused
          disabled: true

    staticcheck:
      checks:
        - all
        - -ST1005 # messages that copy AWS's begin with a capital and end with a stop

  exclusions:
    presets:
      - std-error-handling # Close, Flush and printing have no error worth handling
    rules:
      - path: _test\.go
        linters:
          - gosec # tests run programs and write files of their own making
          - noctx # the test's own deadline bounds its requests
      - path: (^|/)asl/
        linters: [errname]
        text: '`Failure`' # the language's own word for an error

formatters:
  enable:
    - gofumpt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/stepstead/stepstead

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
