"""Planning and running the jobs that a config requests, in local workers or through Snakemake.

Only the planner decides what is stale, from digests stored with the results. The decision therefore does not depend
on modification times or on the .snakemake directory, and is the same for a copy of the results.
"""
