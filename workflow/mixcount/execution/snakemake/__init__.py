"""The Snakemake adapter: its config, the input files of its jobs, the rules' functions and the jobs' entry point."""
