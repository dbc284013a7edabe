"""The rule language: syntax tree, parser, type check and printer."""
