"""View models: fits and datasets with the names, colors and warnings that all tables and figures use."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mixcount.interface.declaration import COUNTS_DESCRIPTIONS
from mixcount.postprocessing.dataset_result import DatasetResult
from mixcount.storage.analysis import Analysis, FitSummary
from mixcount.storage.schema import (
    Agreement,
    Component,
    DatasetRecord,
    FitDetails,
    FitRecord,
    MixtureSummary,
    Verdict,
)

if TYPE_CHECKING:
    from mixcount.interface.rawfit import Criterion
    from mixcount.postprocessing.group_splits import SplitLevel
    from mixcount.postprocessing.grouped_mixture import GroupedMixture

EXTRA_CRITERIA_GROUPS = 3  # how far the criteria table extends beyond the selected number of groups


@dataclass(frozen=True)
class FitView:
    """One fit of any status, with its label and color."""

    label: str
    color: str
    summary: FitSummary
    requested_distribution: str = ""  # the value of --distribution; "" if unknown

    @property
    def record(self) -> FitRecord:
        """The fit's entry in summary.json."""
        return self.summary.record

    @property
    def details(self) -> FitDetails:
        """The details; requires `succeeded`."""
        assert self.summary.details is not None
        return self.summary.details

    @property
    def succeeded(self) -> bool:
        """Whether the fit has results."""
        return self.record.status == "ok" and self.summary.details is not None

    @property
    def title(self) -> str:
        """The method in words; the label if the fit has no results."""
        if not self.succeeded:
            return self.label
        return self.details.about.title + (", stock search" if "stock_search" in self.record.traits else "")

    @property
    def is_calibrated(self) -> bool:
        """Whether the fit has calibrated probabilities of K. Its `k_scores` then only restate them as log odds."""
        return bool(self.k_probabilities) and not self.record.k_posterior

    @property
    def k_probabilities(self) -> dict[int, float]:
        """The posterior or calibrated probability of each K; empty if the fit has only scores."""
        selection = self.summary.details.selection_summary if self.summary.details else None
        return self.record.k_posterior or (selection.probabilities if selection else {})

    @property
    def runs_only_on_request(self) -> bool:
        """Whether the fit succeeded and is a cross-check that no default run includes."""
        cross_check = self.details.about.cross_check if self.succeeded else None
        if cross_check is None:
            return False
        return not cross_check.quick_values and self.requested_distribution not in cross_check.needed_for

    @property
    def mixture(self) -> MixtureSummary:
        """The summary of the fitted mixtures; requires a backend that returned mixtures."""
        assert self.details.mixture is not None
        return self.details.mixture

    @property
    def components(self) -> list[Component]:
        """The components at the K that this fit selected."""
        return self.mixture.components.get(self.record.k or 0, [])

    @property
    def count_description(self) -> str:
        """A description of what K counts."""
        description = COUNTS_DESCRIPTIONS[self.record.counts] if self.record.counts else ""
        if not self.succeeded:
            return description
        if self.is_calibrated:
            return f"{self._count_unit}: the most probable number"
        if self.record.counts == "selected":
            return f"{self._count_unit}: the number with the best {self.details.about.criterion}"
        return description.replace("components", self._count_unit, 1)

    @property
    def short_count_description(self) -> str:
        """A description of what K counts, in two or three words."""
        if not self.succeeded:
            return ""
        qualifier = {"clusters": "occupied ", "components": "all "}.get(self.record.counts or "", "")
        return qualifier + self._count_unit

    @property
    def _count_unit(self) -> str:
        """The unit of K: "groups", or "components" preceded by their distribution if that is known."""
        if self.details.selection_summary and self.details.selection_summary.counts_groups:
            return "groups"
        supported = self.details.about.distributions
        distribution = self.requested_distribution
        if distribution == "auto" or supported == {"normal"}:
            distribution = "normal"
        return f"{distribution.replace('_', ' ')} components" if distribution in supported else "components"

    @property
    def flags(self) -> list[str]:
        """The warnings that follow the fit's label wherever it is shown."""
        conditions = {
            "not converged": self.record.diagnostics.converged is False,
            "treated as exact": self.record.treated_as_exact,
        }
        return [flag for flag, applies in conditions.items() if applies]

    @property
    def display_name(self) -> str:
        """The label, followed by any flags in parentheses."""
        return f"{self.label} ({', '.join(self.flags)})" if self.flags else self.label

    @property
    def alternative_count_posteriors(self) -> dict[str, dict[int, float]]:
        """The posteriors of counts other than K, keyed by a description of what they count."""
        descriptions = {str(name): description for name, description in COUNTS_DESCRIPTIONS.items()}
        posteriors = {
            descriptions.get(name, name): posterior for name, posterior in self.record.other_counts.items()
        }
        if self.details.nonlocal_posterior:
            posteriors["K, under a non-local prior"] = self.details.nonlocal_posterior
        if self.details.mixture and self.mixture.modes:
            posteriors["modes: peaks of the density"] = self.mixture.modes
        return posteriors

    @property
    def sensitivity_posteriors(self) -> dict[str, dict[int, float]]:
        """The posterior of K under each alternative prior, keyed by the prior's name."""
        refitted = {f"refit: {name}": posterior for name, posterior in self.details.refitted.items()}
        return self.details.reweighted | refitted

    @property
    def degenerate_fits(self) -> list[tuple[str, int, float]]:
        """The model name, K and score of each degenerate fit."""
        return [
            (model, k, score)
            for model, scores in self.details.degenerate_scores.items()
            for k, score in scores.items()
        ]

    def select_criteria_rows(self, group_count: int) -> list[Criterion]:
        """Return the rows of the criteria table, sorted by number of components, model and decreasing score.

        There is a row for each number of groups up to `group_count + EXTRA_CRITERIA_GROUPS`, and one with the best
        BIC for each smaller number of components that those rows omit.
        """
        max_groups = group_count + EXTRA_CRITERIA_GROUPS
        # In increasing order, so that each dict below ends up with the best row for its key.
        rows_by_bic = sorted(self.details.criteria, key=lambda row: row.bic)
        row_by_groups = {row.groups: row for row in rows_by_bic if row.groups}
        row_by_model = {(row.model, row.k): row for row in rows_by_bic}
        scores = self.record.k_scores or {}
        # Merging components can make one fit the best for several numbers of groups, but it is stored only once.
        selection = self.details.selection_summary
        for groups, selected in selection.selected_models.items() if selection else ():
            if groups not in row_by_groups and (
                row := row_by_model.get((selected.model, selected.components))
            ):
                row_by_groups[groups] = row.model_copy(update={"groups": groups, "score": scores.get(groups)})
        group_rows = [row_by_groups[groups] for groups in sorted(row_by_groups) if groups <= max_groups]
        component_counts = {row.k for row in group_rows}
        max_components = max(component_counts, default=max_groups)
        other_rows = {
            row.k: row for row in rows_by_bic if row.k not in component_counts and row.k < max_components
        }
        return sorted(
            [*group_rows, *other_rows.values()], key=lambda row: (row.k, row.model, -(row.score or 0))
        )


@dataclass(frozen=True)
class DatasetView:
    """One dataset with its fits and its verdict."""

    analysis: Analysis
    fits: dict[str, FitView]
    verdict: Verdict
    agreements: list[Agreement]
    grouped_mixture: GroupedMixture | None
    runner_up: GroupedMixture | None
    failure_reason: str  # why `grouped_mixture` is None
    splits: list[SplitLevel] = field(default_factory=list)

    @classmethod
    def from_result(cls, result: DatasetResult, colors: dict[str, str]) -> DatasetView:
        """Return the view of `result`, given the color of each fit's label."""
        analysis = result.analysis
        fits = {
            label: FitView(label, colors[label], fit, analysis.dataset.distribution)
            for label, fit in analysis.fits.items()
        }
        return cls(
            analysis,
            fits,
            result.verdict,
            result.agreements,
            result.grouped_mixture,
            result.runner_up,
            result.failure_reason,
            splits=result.splits,
        )

    @property
    def dataset(self) -> DatasetRecord:
        """The stored description of the data."""
        return self.analysis.dataset

    @property
    def headline(self) -> str:
        """The verdict's headline, or its full text if it has none."""
        return self.verdict.headline or self.verdict.text

    @property
    def is_comparison(self) -> bool:
        """Whether several methods have results, and the run named its methods.

        A run that names none skips the slow cross-checks and records them as skipped.
        """
        fits = self.successful_fits
        return len(fits) > 1 and (not self.skipped_fits or any(fit.runs_only_on_request for fit in fits))

    @property
    def attempted_fits(self) -> list[FitView]:
        """The fits that were not skipped, starting with the verdict's basis."""
        fits = [fit for fit in self.fits.values() if fit.record.status != "skipped"]
        return sorted(fits, key=lambda fit: fit.label != self.verdict.basis)

    @property
    def skipped_fits(self) -> list[FitView]:
        """The fits that were not run."""
        return [fit for fit in self.fits.values() if fit.record.status == "skipped"]

    @property
    def successful_fits(self) -> list[FitView]:
        """The fits with results."""
        return [fit for fit in self.fits.values() if fit.succeeded]

    @property
    def posterior_fits(self) -> list[FitView]:
        """The fits with a posterior of K."""
        return [fit for fit in self.successful_fits if fit.record.k_posterior]

    @property
    def scored_fits(self) -> list[FitView]:
        """The fits with a score for each K, and no probabilities."""
        return [fit for fit in self.successful_fits if fit.record.k_scores and not fit.k_probabilities]

    @property
    def probability_fits(self) -> list[FitView]:
        """The fits with posterior or calibrated probabilities of K."""
        return [fit for fit in self.successful_fits if fit.k_probabilities]

    @property
    def mixture_fits(self) -> list[FitView]:
        """The fits with densities and components."""
        return [fit for fit in self.successful_fits if fit.details.mixture]

    @property
    def primary_fit(self) -> FitView | None:
        """The fit that single-fit figures show.

        In order of priority, it has the fewest flags, has components at the verdict's K, and is the verdict's basis.
        """

        def get_sort_key(fit: FitView) -> tuple[int, bool, bool]:
            return (
                len(fit.flags),
                self.verdict.k not in fit.mixture.components,
                fit.label != self.verdict.basis,
            )

        return min(self.mixture_fits, key=get_sort_key, default=None)

    @property
    def primary_k(self) -> int | None:
        """The K at which the components of `primary_fit` are plotted: its selected K, or else the verdict's."""
        if (fit := self.primary_fit) is None:
            return None
        return next((k for k in (fit.record.k, self.verdict.k) if k in fit.mixture.components), None)

    def list_component_k_values(self, fit: FitView) -> list[int]:
        """Return each K for which `fit` has a component table, except the one that the group table shows."""
        mixture = self.grouped_mixture
        group_table_k = mixture.k if mixture and mixture.label == fit.label else None
        return sorted(fit.mixture.components.keys() - {group_table_k})


def select_representative_fits(views: list[DatasetView]) -> list[FitView]:
    """Return one fit per label across all datasets, preferring one that succeeded."""
    fits = [fit for view in views for fit in view.fits.values()]
    fit_by_label = {fit.label: fit for fit in fits} | {fit.label: fit for fit in fits if fit.succeeded}
    return list(fit_by_label.values())
