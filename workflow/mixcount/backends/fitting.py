"""Run one backend on one dataset, in this process. The command line, Snakemake, the API and the study all use it."""

import time
from typing import Any

from mixcount.backends.compatibility import prepare_backend_input
from mixcount.backends.loading import load_backend
from mixcount.backends.validation import validate_raw_fit
from mixcount.interface import Mixtures, Observations, RawFit, Run, SamplerOptions
from mixcount.postprocessing import posterior
from mixcount.preprocessing.dataset import Dataset
from mixcount.storage.analysis import FitResult
from mixcount.storage.schema import FitDetails, FitRecord

# A looser Monte Carlo standard error, since a sensitivity fit only has to show the direction of the change.
_SENSITIVITY_SAMPLER_OPTIONS = {"mcse": 0.02}


def run_backend(
    dataset: Dataset,
    backend: str,
    options: dict[str, Any],
    seed: int = 1,
    cores: int = 1,
) -> FitResult:
    """Return the validated fit with its timings and diagnostics. `summarize_fit` adds the summaries of its mixtures."""
    method = load_backend(backend)
    parsed_options = method.parse_options(options)
    backend_input = prepare_backend_input(dataset, method, parsed_options)
    data = backend_input.data
    versions = method.get_versions() | method.check()

    run = Run(seed, cores)
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    backend_output = method.fit(data, parsed_options, run)
    wall_seconds, cpu_seconds = time.perf_counter() - wall_start, time.process_time() - cpu_start
    raw = validate_raw_fit(backend_output, method.about, data)

    record = FitRecord(
        backend=backend,
        status="ok",
        counts=method.about.counts,
        n=data.n,
        seconds=wall_seconds - run.untimed_seconds,
        cpu_seconds=cpu_seconds - run.untimed_cpu_seconds,
        options=parsed_options.model_dump(mode="json"),
        traits=method.about.traits_of(parsed_options.model_dump()),
        seed=seed,
        versions=versions | raw.versions,
        treated_as_exact=backend_input.is_simplified,
        notes=[*backend_input.notes, *raw.notes],
        **posterior.summarize_k(raw),
    )
    details = FitDetails(
        about=method.about,
        method=raw.method,
        model=raw.model,
        **posterior.build_detail_fields(raw, data.n, record.diagnostics.ess, dataset.confidence),
    )
    return _build_result(record, details, dataset, data, raw)


def _build_result(
    record: FitRecord, details: FitDetails, dataset: Dataset, data: Observations, raw: RawFit
) -> FitResult:
    """Return the fit with its draws by name, and its mixtures for rows in the units of `dataset`."""
    traces = {**raw.traces, **raw.other_counts, "log_posterior": raw.log_posterior, "K": raw.k_draws}
    draws = {name: values for name, values in traces.items() if values is not None}
    mixture, scaling = raw.mixtures, None
    if isinstance(mixture, Mixtures):
        mixture, scaling = mixture.general(data.scaling), data.scaling
    return FitResult(
        record,
        details,
        dataset=dataset,
        draws={} if raw.k_draws is None else draws,
        mixture=mixture if mixture is not None and record.k in mixture.k else None,
        scaling=scaling,
        groupings=raw.groupings,
        raw=raw,
        data=data,
    )


def run_prior_sensitivity(
    dataset: Dataset, backend: str, options: dict[str, Any], seed: int, cores: int
) -> dict[str, dict[int, float]]:
    """Return {variant: {K: posterior probability}} for each prior in `About.variants` whose fit converges."""
    method = load_backend(backend)
    run = Run(seed, cores)
    parsed_options = method.parse_options(options)
    data = prepare_backend_input(dataset, method, parsed_options).data
    posteriors = {}
    for name in method.about.variants:
        variant_options = method.about.variant(name, parsed_options.model_dump())
        if isinstance(parsed_options, SamplerOptions):
            variant_options |= _SENSITIVITY_SAMPLER_OPTIONS
        backend_output = method.fit(data, method.parse_options(variant_options), run)
        raw = validate_raw_fit(backend_output, method.about, data)
        if raw.k_draws is not None and (summary := posterior.summarize_k(raw))["diagnostics"].converged:
            posteriors[name] = summary["k_posterior"]
    return posteriors
