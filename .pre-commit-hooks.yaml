- id: omppd-lint
  name: omppd lint
  description: Find conflicts between OpenMP variants. It needs no compiler.
  entry: omppd lint --no-compiler
  language: python
  types_or: [c, c++]
  # One call sees every file, so a header's finding is told once. It uses all processors by itself.
  require_serial: true
