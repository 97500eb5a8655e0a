# Snakemake loads this profile automatically.

# After an interruption, the same command finishes the work.
rerun-incomplete: true
keep-going: true
# The default scheduler starts a solver for every decision.
scheduler: greedy
