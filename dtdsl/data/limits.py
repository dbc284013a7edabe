"""The stated limits on tables. docs/limits.md lists every limit."""

COLUMNS = 100_000
LINE_CHARACTERS = 20_000_000
CELL_CHARACTERS = 131_072  # in delimited text; the bound of Python's csv module
SPARSE_CELLS = 50_000_000  # rows times columns, where a file leaves most cells unwritten
