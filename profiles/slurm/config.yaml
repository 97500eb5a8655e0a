# One Slurm job for each fit:  snakemake --profile profiles/slurm  or  mixcount run --profile slurm
# Needs `pip install snakemake-executor-plugin-slurm`. Each fit requests its own cores, memory and time.
executor: slurm
jobs: 100
latency-wait: 60
# Most fits take seconds, so poll for finished jobs sooner than the default of 40 s.
slurm-init-seconds-before-status-checks: 10

# Fill these in if your cluster has no defaults for them.
# default-resources:
#   slurm_account: my-account
#   slurm_partition: short

# On a cluster without an accounting database (`sacct` fails), add this, or Snakemake waits indefinitely.
# slurm-status-command: squeue
