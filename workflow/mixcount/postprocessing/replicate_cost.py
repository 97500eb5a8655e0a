"""How many rows the refits for intervals can afford."""

from mixcount.model.mixture import Mixture
from mixcount.model.step_cost import STEP_OVERHEAD, estimate_component_cost, flag_interval_rows
from mixcount.preprocessing.rows import Rows

MAX_SUBSAMPLE_ROW_COUNT = 2000
MIN_SUBSAMPLE_ROW_COUNT = 200
MIN_ROWS_PER_COMPONENT = 50


def count_affordable_rows(mixture: Mixture, rows: Rows, step_budget: float, is_dithered: bool = False) -> int:
    """Return the size of a subsample of `rows` on which an EM step takes the work `step_budget`, within the limits."""
    min_count = max(MIN_SUBSAMPLE_ROW_COUNT, MIN_ROWS_PER_COMPONENT * len(mixture.parameters[0]))
    if len(rows) <= min_count:
        return len(rows)
    probe = rows[:: 1 + len(rows) // MAX_SUBSAMPLE_ROW_COUNT]
    count = int(len(probe) * step_budget / estimate_step_cost(mixture, probe, is_dithered))
    return max(min(count, MAX_SUBSAMPLE_ROW_COUNT), min_count)


def needs_dithering(mixture: Mixture, rows: Rows, step_budget: float) -> bool:
    """Return whether the integrals over several columns make an EM step on half the largest subsample unaffordable."""
    probe = rows[:: 1 + 2 * len(rows) // MAX_SUBSAMPLE_ROW_COUNT]
    return rows.values.shape[1] > 1 and estimate_step_cost(mixture, probe, False) > step_budget


def estimate_step_cost(mixture: Mixture, rows: Rows, is_dithered: bool) -> float:
    """Return the work of one EM step of `mixture` on `rows`."""
    distribution = mixture.distribution
    interval_share = 0.0 if is_dithered else float(flag_interval_rows(distribution, rows).mean())
    has_quadrature = any(part.extends and part.is_continuous for part in distribution.parts)
    return STEP_OVERHEAD + len(mixture.parameters[0]) * estimate_component_cost(
        rows, interval_share, has_quadrature
    )
