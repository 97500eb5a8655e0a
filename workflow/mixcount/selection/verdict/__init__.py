"""The verdict: from the fits of one dataset to its number of groups, its plausible set and their text."""
