name: mixcount
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - r-base=4.5
  - r-mclust=6.1
  - rpy2=3.6
  - pip
  - pip:
      - --editable .[dev]
