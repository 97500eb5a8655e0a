# What to fit. Run it with `snakemake --cores 4` or `mixcount run`.

seed: 1

# Each dataset is a path, relative to this file's directory, and how to read it. The keys beside `path` are
# the data options of `mixcount run --help`, such as column, distribution and by, with _ for -.
datasets:
  galaxy:
    path: data/galaxy_data.csv

# Each fit is a label, a backend (the label, unless given) and options; `mixcount backends` lists them.
# Every fit named here runs. The verdict is based on em; the others are cross-checks, and most are slower.
# Without `fits`, em and your own backends run, and mclust on small data.
fits:
  # `prior: fixed` reproduces the published result for the galaxies. With your own data, delete both `options` lines.
  dp_gibbs:
    options: {prior: fixed}  # suits only the galaxies
  pymc_dp:
    options: {prior: fixed}  # suits only the galaxies
  mclust:
  mclust_stock:
    backend: mclust
    options: {starts: 0}
  mfm:
  rjmcmc:
  em:

# backends: [mfm, mclust]  # run only these backends or labels
# out: results             # the output directory, relative to the working directory
# study: {replicates: 100} # for the target `study`; see `mixcount study --help`
# timeout: 3600            # seconds that a fit may take; a fit can have its own
