"""The stated limits of evaluation. docs/limits.md lists every limit."""

COMBINATIONS = 10_000_000  # of input values, for a true error or a full sample
SAMPLE_CELLS = 200_000_000  # the rows of a sample times its columns
GROUPS = 1_000  # values of the column that `by` names
RESAMPLES = 100_000
