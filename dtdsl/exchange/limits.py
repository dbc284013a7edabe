"""The stated limits on exports and imports. docs/limits.md lists every limit."""

SQL_CHARACTERS = 20_000_000
VERIFY_ROWS = 20_000
VERIFY_STEPS = 10_000_000  # parts of conditions worked out while the rows are made
PMML_EXPORT_ELEMENTS = 500_000
IMPORT_BYTES = 50_000_000
PMML_IMPORT_ELEMENTS = 1_000_000
PMML_IMPORT_DEPTH = 1_200
PMML_PREDICATE_DEPTH = 30
PMML_IMPORT_CONDITION_PARTS = 2_000_000
RIVAL_CELLS = 500_000_000  # rows times columns, once each level has a column of its own
