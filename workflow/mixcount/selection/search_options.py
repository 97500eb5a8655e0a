"""The options of the search: the user's, and how much computation it spends on initializations."""

import math
from dataclasses import dataclass, field

# A K or a model whose score is this far below the best, per row, is pruned.
PRUNE_MARGIN_PER_ROW = 0.4
# Above this many values initializations are expensive, and more often converge to the same maximum.
_LARGE_VALUE_COUNT = 20_000


@dataclass(frozen=True)
class SelectionSettings:
    """The user's options for the search."""

    allowed_values: dict[str, list[str]] = field(default_factory=dict)  # of the models' choices
    max_k: int | None = None
    bootstrap_replicate_count: int | None = None  # None: as far as a small budget allows


@dataclass(frozen=True)
class SearchOptions:
    """The defaults suit a small sample of which only the best fits matter."""

    short_em_iterations: int = 2  # after which initializations are ranked
    converged_init_count: int = 1  # best initializations that are run to convergence
    init_margin_per_row: float = PRUNE_MARGIN_PER_ROW / 5  # the score deficit that one of those may have
    kmeans_init_count: int = 1  # in addition to the splits
    max_k_without_improvement: int = 2  # values of K that are tried beyond the best
    share_initializations: bool = False  # between models; they are then ranked by their initial likelihood
    is_exhaustive: bool = False  # every K is revisited, and each model gets random restarts

    @staticmethod
    def for_data_size(value_count: int, is_thorough: bool) -> SearchOptions:
        """Return the options for data with `value_count` = rows times columns."""
        if value_count > _LARGE_VALUE_COUNT:
            return SearchOptions(
                short_em_iterations=1,
                init_margin_per_row=PRUNE_MARGIN_PER_ROW / 20,
                share_initializations=True,
            )
        if is_thorough:
            return SearchOptions(
                converged_init_count=2,
                init_margin_per_row=math.inf,
                kmeans_init_count=2,
                max_k_without_improvement=3,
                is_exhaustive=True,
            )
        return SearchOptions()
