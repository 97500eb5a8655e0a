"""The truncated stick-breaking model of `pymc_dp` (Ishwaran and James 2001), and its NUTS sampler."""
