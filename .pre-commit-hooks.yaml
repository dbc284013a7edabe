- id: dtdsl-fmt
  name: dtdsl fmt
  description: Lay rule files out in the canonical way.
  entry: dtdsl fmt
  language: python
  files: \.dt$
- id: dtdsl-check
  name: dtdsl check
  description: Find errors, gaps, dead rules and failing examples in rule files.
  entry: dtdsl check
  language: python
  files: \.dt$
