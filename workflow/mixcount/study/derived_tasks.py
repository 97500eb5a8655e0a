"""Smaller labelled samples cut from a labelled file: some of its classes, columns and rows."""

from collections.abc import Iterator

import numpy as np

from mixcount.study.sample import LabeledSample

MIN_ACCURACY = 0.85  # of discriminant analysis: below it the chosen columns do not separate the classes
MIN_CLASS_ROWS = 8
MAX_COLUMNS = 20
ROW_RANGE = (40, 1200)
MAX_ATTEMPTS = 30  # for each task
SINGLE_CLASS_SHARE = 0.2
SINGLE_COLUMN_SHARE = 0.45


def derive_tasks(sample: LabeledSample, count: int, rng: np.random.Generator) -> Iterator[LabeledSample]:
    """Yield up to `count` samples that differ in their classes or columns."""
    seen = {(tuple(range(sample.k)), tuple(range(sample.values.shape[1])))}
    for _ in range(count):
        is_single_class, is_single_column = rng.random(2) < (SINGLE_CLASS_SHARE, SINGLE_COLUMN_SHARE)
        for _ in range(MAX_ATTEMPTS):
            classes = _choose_classes(sample, is_single_class, rng)
            columns = _choose_columns(sample.values.shape[1], is_single_column, rng)
            if (classes, columns) not in seen and (task := _cut_task(sample, classes, columns, rng)):
                seen.add((classes, columns))
                yield task
                break


def _choose_classes(sample: LabeledSample, is_single: bool, rng: np.random.Generator) -> tuple[int, ...]:
    count = 1 if is_single or sample.k == 1 else rng.integers(2, sample.k + 1)
    return tuple(sorted(rng.choice(sample.k, count, replace=False).tolist()))


def _choose_columns(column_count: int, is_single: bool, rng: np.random.Generator) -> tuple[int, ...]:
    count = 1
    if not is_single and column_count > 1:
        count = int(np.exp(rng.uniform(np.log(2), np.log(min(column_count, MAX_COLUMNS) + 1))))
    return tuple(sorted(rng.choice(column_count, count, replace=False).tolist()))


def _cut_task(
    sample: LabeledSample, classes: tuple[int, ...], columns: tuple[int, ...], rng: np.random.Generator
) -> LabeledSample | None:
    """Return the sample of these classes and columns, or None if it is too small or its classes overlap."""
    assert sample.table is not None
    is_complete = ~np.isnan(sample.values[:, columns]).any(axis=1)
    row_count = round(np.exp(rng.uniform(*np.log(ROW_RANGE))))
    rows = rng.permutation(np.flatnonzero(np.isin(sample.labels, classes) & is_complete))[:row_count]
    labels, values = np.searchsorted(classes, sample.labels[rows]), sample.values[np.ix_(rows, columns)]
    if len(rows) < 3 * MIN_CLASS_ROWS or np.bincount(labels, minlength=len(classes)).min() < MIN_CLASS_ROWS:
        return None
    if len(np.unique(values, axis=0)) < MIN_CLASS_ROWS or np.ptp(values, axis=0).min() == 0:
        return None
    if len(classes) > 1 and compute_discriminant_accuracy(values, labels) < MIN_ACCURACY:
        return None
    table = sample.table.iloc[rows, list(columns)].reset_index(drop=True)
    return LabeledSample(values, labels, kind=sample.kind, table=table)


def compute_discriminant_accuracy(values: np.ndarray, labels: np.ndarray) -> float:
    """Return the mean recall of the classes (n,) under linear discriminant analysis of `values` (n, d).

    Each row is left out of its own class's mean, which removes most of the optimism.
    """
    sizes, indicators = np.bincount(labels), np.eye(labels.max() + 1)[labels]
    standardized = (values - values.mean(axis=0)) / values.std(axis=0)
    means = indicators.T @ standardized / sizes[:, None]
    residuals = standardized - means[labels]
    precision = np.linalg.inv(residuals.T @ residuals / len(labels) + 1e-4 * np.eye(values.shape[1]))
    differences = standardized[:, None] - means
    distances = (differences @ precision * differences).sum(axis=2) * (1 + indicators / (sizes - 1)) ** 2
    return float((np.bincount(labels, distances.argmin(axis=1) == labels) / sizes).mean())
