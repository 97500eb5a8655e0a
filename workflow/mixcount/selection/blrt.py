"""The bootstrap likelihood-ratio test (BLRT) of K components against K + 1 (McLachlan 1987)."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mixcount.model.em import TruncationBounds
from mixcount.model.mixture import Mixture
from mixcount.model.step_cost import STEP_OVERHEAD
from mixcount.preprocessing.rows import Rows
from mixcount.selection.fitted_model import FittedModel
from mixcount.selection.multistart import MultistartFitter, MultistartOptions

_MIN_EXCEEDANCE_COUNT = 5
_EXCEEDANCE_PROPORTION = 0.2  # of the maximum number of replicates; smaller p-values use them all
# Under the null hypothesis the log likelihood ratio is about the number of added parameters. A short EM run suffices
# to tell that a replicate's is below an observed one that exceeds this multiple of that number, plus this margin.
_DECISIVE_RATIO_PER_PARAMETER = 4.0
_DECISIVE_RATIO_MARGIN = 10.0
_DECISIVE_CYCLE_COUNT = 2
_REPLICATE_OVERHEAD = 40 * STEP_OVERHEAD  # of simulating, preparing and initializing one replicate


class BootstrapTestResult(NamedTuple):
    """A p-value, and the number of replicates that it is based on."""

    p_value: float
    replicate_count: int


@dataclass
class BootstrapTest:
    """Tests on `rows`, which share a `budget` of work.

    With `survey_weights` (m,), each replicate has m rows with these weights, since unequal weights inflate the ratio.
    """

    rows: Rows
    truncation: TruncationBounds | None
    survey_weights: np.ndarray | None
    rng: np.random.Generator
    options: MultistartOptions
    max_replicate_count: int
    budget: float = math.inf
    spent_work: float = 0.0

    def run(self, null_fit: FittedModel, alternative_fit: FittedModel) -> BootstrapTestResult | None:
        """Return the test of `null_fit` against `alternative_fit`, or None if the budget does not suffice.

        It is sequential (Besag and Clifford 1991): p = h / L if the h-th replicate that reaches the observed ratio is
        the L-th, and (1 + g) / (1 + N) if only g < h of all N do.
        """
        stopping_count = max(_MIN_EXCEEDANCE_COUNT, int(_EXCEEDANCE_PROPORTION * self.max_replicate_count))
        initial_work = self.spent_work
        observed_ratio = max(alternative_fit.optimum.log_likelihood - null_fit.optimum.log_likelihood, 0.0)
        options, added_count = self.options, alternative_fit.parameter_count - null_fit.parameter_count
        if observed_ratio > _DECISIVE_RATIO_PER_PARAMETER * added_count + _DECISIVE_RATIO_MARGIN:
            options = replace(options, split_count=1, random_count=0, max_cycle_count=_DECISIVE_CYCLE_COUNT)
        exceedance_count = 0
        for replicate_count in range(1, self.max_replicate_count + 1):
            done_count = replicate_count - 1
            expected_count = min(
                self.max_replicate_count, stopping_count * replicate_count / (1 + exceedance_count)
            )
            mean_work = (self.spent_work - initial_work) / done_count if done_count else 0.0
            if self.spent_work + (expected_count - done_count) * mean_work > self.budget:
                return None
            replicate = self._simulate_replicate(null_fit.mixture)
            exceedance_count += (
                self._compute_log_likelihood_ratio(replicate, null_fit, options) >= observed_ratio
            )
            if exceedance_count == stopping_count:
                return BootstrapTestResult(exceedance_count / replicate_count, replicate_count)
        return BootstrapTestResult(
            (1 + exceedance_count) / (1 + self.max_replicate_count), self.max_replicate_count
        )

    def _compute_log_likelihood_ratio(
        self, rows: Rows, null_fit: FittedModel, options: MultistartOptions
    ) -> float:
        """Return the gain in log likelihood from one more component, or 0 if no admissible fit has one.

        A replicate gets fewer initializations than the data. They find the large gains, on which a small p-value
        depends, but can miss a small one.
        """
        fitter = MultistartFitter(null_fit.model, rows, self.truncation, self.rng)
        null = fitter.cache.refine_fit(null_fit, fitter.cache.tolerance / 3, options.max_cycle_count)
        alternative = None
        if null.optimum.log_likelihood > -math.inf:
            initializations = fitter.propose_initializations(null, options)
            alternative = fitter.maximize_likelihood(initializations, [], options)
        self.spent_work += fitter.spent_work + _REPLICATE_OVERHEAD
        if alternative is None:
            return 0.0
        return max(alternative.optimum.log_likelihood - null.optimum.log_likelihood, 0.0)

    def _simulate_replicate(self, mixture: Mixture) -> Rows:
        """Return an unrounded sample from `mixture` with the truncation, missingness, errors and weights of `rows`."""
        rows, rng, survey_weights = self.rows, self.rng, self.survey_weights
        weights = (
            np.ones(round(rows.n))
            if survey_weights is None
            else survey_weights * rows.n / survey_weights.sum()
        )
        n = len(weights)
        low, high = self.truncation or (None, None)
        low, high = -np.inf if low is None else low, np.inf if high is None else high
        # The rows' own pattern, since a resample could leave a column with no observed value.
        template = rows[np.searchsorted(np.cumsum(rows.weights), (np.arange(n) + 0.5) * rows.n / n)]
        values = np.empty((0, template.values.shape[1]))
        while len(values) < n:
            draws = rng.permutation(mixture.sample_values(rng, n)[0])
            draws = draws + template.errors * rng.standard_normal(draws.shape)
            is_observed = (draws[:, 0] >= low) & (draws[:, 0] <= high)
            values = np.concatenate([values, draws[is_observed]])[:n]
        values[np.isnan(template.values)] = np.nan
        replicate = replace(Rows.from_values(values), errors=template.errors, weights=weights)
        return replicate.merge_duplicates()[0]
