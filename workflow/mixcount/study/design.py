"""The study's simulation families and peer methods. Snakemake imports this while parsing, so it needs no numpy."""

from dataclasses import dataclass, replace
from typing import Literal

DataKind = Literal["measurements", "counts", "answers", "regressions", "trajectories"]


@dataclass(frozen=True)
class SimulationFamily:
    """The distribution of a family's samples.

    A separation is the distance between adjacent means, divided by the mean of the two groups' SDs.
    """

    kind: DataKind = "measurements"
    separation_range: tuple[float, float] = (4, 8)
    wide_separation_probability: float = 0.1  # that a separation is multiplied by 10
    min_k: int = 1  # K is uniform on [min_k, max_k]
    max_k: int = 8
    row_counts: tuple[int, ...] = (100, 200, 400)
    is_row_count_log_uniform: bool = False  # between the two `row_counts`; otherwise n is one of them
    min_group_rows_per_column: int = 5
    column_counts: tuple[int, ...] = (1,)
    # "shaped" draws one non-normal shape for each sample; "any" draws a single population from a longer list.
    shape: Literal["normal", "skewed", "heavy-tailed", "shaped", "any"] = "normal"
    rounding_step_range: tuple[float, float] | None = None  # in units of the smallest group SD
    is_heaped: bool = False
    has_missing_values: bool = False
    # That a regression or a trajectory violates one assumption of its model.
    violation_probability: float = 0.0
    simulator: str | None = None  # its name in families.py; by default that of the kind


_LARGE_GROUPS = SimulationFamily(
    wide_separation_probability=0, max_k=4, row_counts=(200, 500, 2000), min_group_rows_per_column=15
)
_SHAPED = replace(_LARGE_GROUPS, max_k=5, shape="shaped")
_SINGLE_SHAPED = SimulationFamily(
    max_k=1,
    row_counts=(100, 100_000),
    is_row_count_log_uniform=True,
    column_counts=(1, 2, 3, 4, 5, 6),
    shape="any",
)
_COUNTS = replace(_LARGE_GROUPS, kind="counts", column_counts=(1, 1, 2, 3))
_CLASSES = SimulationFamily(
    kind="answers",
    max_k=4,
    row_counts=(300, 600, 1500),
    min_group_rows_per_column=4,
    column_counts=(8, 12, 16),
)
_MISSING = SimulationFamily(
    wide_separation_probability=0,
    max_k=4,
    row_counts=(200, 500, 1000),
    min_group_rows_per_column=8,
    column_counts=(3, 4, 6),
    has_missing_values=True,
)
_HEAPED = replace(_LARGE_GROUPS, is_heaped=True)
_FEW_GROUPS = SimulationFamily(max_k=3, row_counts=(200, 400, 1000), min_group_rows_per_column=15)
_SCATTERED = SimulationFamily(
    simulator="scattered",
    separation_range=(4.5, 12),
    max_k=9,
    row_counts=(100, 1500),
    is_row_count_log_uniform=True,
    min_group_rows_per_column=12,
    column_counts=(2, 2, 3, 4, 6, 10, 20),
)
_REGRESSIONS = SimulationFamily(
    kind="regressions", max_k=3, min_group_rows_per_column=15, column_counts=(2, 2, 3, 4)
)
_TRAJECTORIES = SimulationFamily(
    kind="trajectories",
    column_counts=(2,),
    separation_range=(5, 8),
    max_k=3,
    row_counts=(40, 100, 200),
    min_group_rows_per_column=10,
)
_REPEATED_MEASURES = replace(
    _TRAJECTORIES,
    simulator="repeated measures",
    separation_range=(3, 8),
    row_counts=(20, 50, 150),
    min_group_rows_per_column=5,
    column_counts=(1, 1, 2, 3, 5),
    violation_probability=0.5,
)
_KNOWN_LABELS = SimulationFamily(
    simulator="known labels",
    separation_range=(2, 7),
    wide_separation_probability=0,
    max_k=4,
    row_counts=(80, 200, 600),
    min_group_rows_per_column=10,
    column_counts=(1, 1, 2, 3),
)


def _derive_families(
    base: SimulationFamily, min_n: int, small_n: int, max_n: int
) -> dict[str, SimulationFamily]:
    """Return `base` and its harder variants, by name. Their n is log-uniform between two of the three limits."""
    varied = replace(base, row_counts=(small_n, max_n), is_row_count_log_uniform=True)
    return {
        base.kind: base,
        f"overlapping-{base.kind}": replace(varied, separation_range=(1.5, 4), min_k=2, max_k=4),
        f"small-{base.kind}": replace(
            varied, separation_range=(3, 8), row_counts=(min_n, small_n), min_group_rows_per_column=5
        ),
        f"misspecified-{base.kind}": replace(varied, max_k=4, violation_probability=1),
        f"single-{base.kind}": replace(varied, max_k=1, row_counts=(min_n, max_n), violation_probability=0.5),
    }


FAMILIES = {
    "separated": SimulationFamily(),
    "overlapping": SimulationFamily(separation_range=(2.5, 4)),
    "overlapping-large": replace(
        _LARGE_GROUPS, separation_range=(2.5, 4), min_k=2, row_counts=(1000, 3000, 10_000)
    ),
    "close": replace(_LARGE_GROUPS, separation_range=(1.5, 2.5), min_k=2),
    "single": SimulationFamily(max_k=1, row_counts=(30, 50, 100, 200, 400)),
    "skewed": SimulationFamily(max_k=4, shape="skewed"),
    "heavy-tailed": SimulationFamily(max_k=4, shape="heavy-tailed"),
    "rounded": SimulationFamily(max_k=5, rounding_step_range=(0.5, 1.5)),
    "2-columns": SimulationFamily(max_k=5, column_counts=(2,)),
    "5-columns": SimulationFamily(max_k=4, column_counts=(5,), row_counts=(200, 400)),
    "shaped": _SHAPED,
    "shaped-3-columns": replace(_SHAPED, column_counts=(3,)),
    "shaped-large": replace(_SHAPED, row_counts=(100_000,)),
    "single-shaped": _SINGLE_SHAPED,
    "counts": _COUNTS,
    "single-counts": replace(_COUNTS, max_k=1, shape="any"),
    "classes": _CLASSES,
    "single-classes": replace(_CLASSES, max_k=1, column_counts=(4, 6, 8, 12), shape="any"),
    "missing": _MISSING,
    "single-missing": replace(_MISSING, max_k=1),
    "heaped": _HEAPED,
    "single-heaped": replace(_HEAPED, max_k=1),
    "single-flat": SimulationFamily(simulator="uniform integers", max_k=1, row_counts=(60, 150, 400, 1000)),
    "close-counts": replace(
        _COUNTS, simulator="close counts", separation_range=(1, 2.5), min_k=2, max_k=2, column_counts=(1,)
    ),
    "zero-inflated": replace(_COUNTS, simulator="zero-inflated", max_k=1, column_counts=(1,)),
    "scattered": _SCATTERED,
    "many": replace(
        _SCATTERED,
        separation_range=(6, 12),
        min_k=13,
        max_k=45,
        row_counts=(300, 1200),
        column_counts=(1, 2, 5, 10),
    ),
    "rare": replace(
        _SCATTERED,
        simulator="rare",
        separation_range=(6, 14),
        min_k=2,
        max_k=4,
        row_counts=(1000, 20_000),
        column_counts=(1, 1, 2, 3),
    ),
    "contaminated": replace(
        _FEW_GROUPS,
        simulator="contaminated",
        separation_range=(5, 12),
        max_k=4,
        row_counts=(100, 400, 1500),
        column_counts=(1, 1, 2, 3),
    ),
    "curved": replace(_FEW_GROUPS, simulator="curved", max_k=1, column_counts=(2, 2, 3)),
    "angles": replace(_FEW_GROUPS, simulator="angles", column_counts=(1, 1, 2)),
    "successes": replace(_FEW_GROUPS, simulator="successes"),
    "error-bars": replace(_FEW_GROUPS, simulator="measurement errors", row_counts=(60, 150, 400)),
    "limits": replace(_FEW_GROUPS, simulator="censored or truncated", column_counts=(1, 1, 3)),
    "mixed-columns": replace(_FEW_GROUPS, simulator="mixed columns", column_counts=(1, 2, 3, 4)),
    "items": SimulationFamily(
        kind="answers",
        simulator="items",
        max_k=4,
        row_counts=(100, 1500),
        is_row_count_log_uniform=True,
        column_counts=(4, 5, 6, 7, 8, 10),
    ),
    **_derive_families(_REGRESSIONS, 20, 80, 2000),
    **_derive_families(_TRAJECTORIES, 15, 40, 800),
    "repeated-measures": _REPEATED_MEASURES,
    "single-repeated-measures": replace(
        _REPEATED_MEASURES, max_k=1, row_counts=(15, 150), is_row_count_log_uniform=True
    ),
    "known-labels": _KNOWN_LABELS,
    "shaped-known-labels": replace(_KNOWN_LABELS, shape="shaped", separation_range=(3, 7)),
}
# The default study runs every method on each of these, so they are few and have small samples.
DEFAULT_FAMILIES = ("separated", "overlapping", "single", "shaped", "rounded", "2-columns", "counts")
LABELED_FAMILY = "labelled"  # the family name of the files given by --labelled

STOCK_MCLUST = "mclust_stock"  # the mclust backend without its additional initializations
DEFAULT_PEERS = (STOCK_MCLUST, "sklearn_bic", "sklearn_variational")
PEERS = (*DEFAULT_PEERS, "flexmix", "lcmm", "stepmix", "teigen_bic", "teigen_icl")
