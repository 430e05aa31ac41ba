version: "2"
run:
  tests: true
  build-tags: [pim]
  timeout: 30m
linters:
  default: standard
  enable:
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    errorlint:
      errorf: false
  exclusions:
    presets:
      - std-error-handling
