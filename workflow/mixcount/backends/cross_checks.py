"""The rule for which cross-check backends run without being requested."""

from contextlib import suppress

from mixcount.backends.discovery import is_built_in
from mixcount.backends.loading import load_backend
from mixcount.interface.declaration import CrossCheck

# A fast cross-check takes about a second for each dataset, so it runs by default on at most this many.
MAX_CROSS_CHECK_DATASETS = 4


def get_cross_check(backend: str) -> CrossCheck | None:
    """Return the `CrossCheck` that a built-in `backend` declares. A user's backend always runs, so it gives None."""
    with suppress(Exception):  # a backend that cannot be imported reports the error in its fit
        if is_built_in(backend):
            return load_backend(backend).about.cross_check
    return None


def get_skip_reason(
    cross_check: CrossCheck | None, dataset_count: int, value_count: int, distribution: str
) -> str | None:
    """Return why an unrequested backend is skipped on a dataset of `value_count` values, or None if it runs."""
    if cross_check is None or distribution in cross_check.needed_for:
        return None
    if not cross_check.quick_values:
        return "It is a slow cross-check"
    if dataset_count > MAX_CROSS_CHECK_DATASETS:
        return f"It is a cross-check, and slow on more than {MAX_CROSS_CHECK_DATASETS} datasets"
    if value_count > cross_check.quick_values:
        return f"It is a cross-check, and slow above {cross_check.quick_values:,} values"
    return None


def describe_run_conditions(cross_check: CrossCheck | None) -> str:
    """Return the rule of `get_skip_reason` as text, for `mixcount backends`."""
    if cross_check is None:
        return "always"
    conditions = ["when named, as with --also"]
    conditions += [f"with --distribution {name}" for name in sorted(cross_check.needed_for)]
    if max_values := cross_check.quick_values:
        conditions.append(f"on up to {MAX_CROSS_CHECK_DATASETS} datasets of up to {max_values:,} values")
    return "; ".join(conditions)
