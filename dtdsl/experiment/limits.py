"""The stated limits on specs. docs/limits.md lists every limit."""

SPEC_BYTES = 250_000
SPEC_DEPTH = 30
SPEC_VALUES = 50_000  # with each alias counted as all that it stands for
EXTENDS_CHAIN = 20
GRID_SIZE = 1_000
REPEATS = 10_000
FITS = 5_000_000
PREDICTED_CELLS = 1_000_000_000  # rows x repeats x models x classes, which a run holds in memory
GENERATED_ROWS = 1_000_000  # of a table, or of all the samples of a study together
STUDY_SAMPLES = 10_000
