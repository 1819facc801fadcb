"""A job's limits unless it is given others. The CLI reads them without loading the evaluator."""

DEFAULT_INSTRUCTIONS = 40 * 10**9
DEFAULT_MEMORY = 1 << 30
DEFAULT_DEPTH = 10_000
