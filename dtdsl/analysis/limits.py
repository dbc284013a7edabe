"""The budgets of the analysis. Past one, the answer is "could not decide"."""

# A step is one look at one part of a condition. Counting steps, not seconds, makes every machine
# give the same answer.
WORK = 10_000_000  # steps for one file, or one pair of files
QUESTION_WORK = 1_000_000  # steps for one question, such as whether one rule can fire
ARITHMETIC_TRIES = 2_000  # ranges tried in search of a row that satisfies some arithmetic
REGIONS = 1_000  # regions that a diff lists, unless it is asked for more
