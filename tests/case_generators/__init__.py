"""Generators of `Case`s, one for each kind of data. Each also draws its sample size, means, sds and proportions."""

from case_generators import column_types, frequency_tables, measurements, multivariate

# Each function `generate_NAME(rng)` of these modules, by NAME.
GENERATORS = {
    name.removeprefix("generate_"): generator
    for module in (measurements, frequency_tables, column_types, multivariate)
    for name, generator in vars(module).items()
    if name.startswith("generate_")
}
