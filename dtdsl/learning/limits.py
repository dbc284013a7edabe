"""The stated limits on what the learners take."""

TRAINING_ROWS = 1 << 26
BINS = 1_000
LINEAR_TERMS = 2_000
TRACED_NODES = 1_000
