# R for the peers of the benchmarks and the study. conda-forge builds nimble only for R 4.4.
name: mixcount-peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - r-base=4.4
  - r-nimble
  - r-flexmix
