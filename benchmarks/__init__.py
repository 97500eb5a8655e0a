"""mixcount against its peers, on the same models and data: `python -m benchmarks --help`."""
