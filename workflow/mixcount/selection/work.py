"""The budget of the search for groups. It is counted in work and not in seconds, so results are reproducible.

A unit of work takes roughly a nanosecond.
"""

SEARCH_BUDGET = 1.0e9  # of the greedy search
QUICK_FIT_BUDGET = 0.8e9  # of the EM cycles from the quick partitions
FOLLOW_UP_BUDGET = 0.3e9  # of each short search that comes after those
REFIT_BUDGET = 0.5e9  # of refitting a reported fit to all rows
MIN_TABLE_BUDGET = 0.2e9  # of evaluating further fits on all rows, for the table of criteria
MAX_TABLE_BUDGET = 2e9
