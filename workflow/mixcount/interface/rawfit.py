"""A backend's output."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mixcount.interface.criteria import Criterion, ModelSelectionSummary
from mixcount.interface.observations import Scaling
from mixcount.model.mixture import Grouping, Mixture


@dataclass(frozen=True)
class Mixtures:
    """S normal mixtures in the units of `Observations.y`, padded to one length with zero weights.

    With draws of K they are posterior draws (about 1,000 suffice), each with the components that
    K counts. With scores they are the best fit at each K.
    """

    weights: np.ndarray  # (S, K)
    means: np.ndarray  # (S, K, d)
    covariances: np.ndarray  # (S, K, d, d); the padding is the identity

    @property
    def k(self) -> np.ndarray:
        """The number of components in each mixture, (S,)."""
        return (self.weights > 0).sum(axis=1)

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, index: np.ndarray | slice) -> Mixtures:
        return Mixtures(self.weights[index], self.means[index], self.covariances[index])

    @classmethod
    def blank(cls, count: int, longest: int, d: int) -> Mixtures:
        """Return `count` mixtures of `longest` components in `d` dimensions that consist only of padding."""
        shape = (count, longest)
        return cls(np.zeros(shape), np.zeros((*shape, d)), np.tile(np.eye(d), (*shape, 1, 1)))

    @classmethod
    def stack(cls, mixtures: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> Mixtures:
        """Return the mixtures given as (weights, means, covariances), with the weights normalized to sum to 1."""
        parts = []
        for weights, means, covariances in mixtures:
            k, d = len(weights), np.size(means) // len(weights)
            proportions = np.reshape(weights, (1, k)) / np.sum(weights)
            parts.append(
                cls(proportions, np.reshape(means, (1, k, d)), np.reshape(covariances, (1, k, d, d)))
            )
        return cls.concatenate(parts)

    @classmethod
    def concatenate(cls, parts: Sequence[Mixtures]) -> Mixtures:
        """Return all mixtures of `parts`, padded to the largest number of components."""
        widths = [int(np.flatnonzero(part.weights.any(axis=0)).max(initial=0)) + 1 for part in parts]
        joined = cls.blank(sum(map(len, parts)), max(widths), parts[0].means.shape[2])
        start = 0
        for part, k in zip(parts, widths, strict=True):
            rows = slice(start, start + len(part))
            start = rows.stop
            joined.weights[rows, :k] = part.weights[:, :k]
            joined.means[rows, :k] = part.means[:, :k]
            joined.covariances[rows, :k] = part.covariances[:, :k]
        return joined

    @classmethod
    def of_general(cls, mixture: Mixture) -> Mixtures:
        """Return the inverse of `general`, for a `mixture` of normal components."""
        d = len(mixture.distribution.columns)
        covariances = mixture.parameters[..., d:].reshape(*mixture.weights.shape, d, d)
        return cls(mixture.weights, mixture.parameters[..., :d], covariances)

    def general(self, scaling: Scaling) -> Mixture:
        """Return these mixtures as a `Mixture`, which evaluates rows in the user's units."""
        from mixcount.distributions.normal import Normal

        scales = scaling.scales()
        parameters = np.concatenate([self.means, self.covariances.reshape(*self.weights.shape, -1)], axis=2)
        return Mixture(Normal(tuple(range(len(scales))), scales), self.weights, parameters)


@dataclass(frozen=True)
class RawFit:
    """The result of a backend: `k_draws` or `k_scores`, and optional fields. Draws have shape (chains, draws)."""

    k_draws: np.ndarray | None = None
    k_scores: dict[int, float] | None = None  # the best score at each K; larger is better
    mixtures: Mixtures | Mixture | None = None

    method: str = ""  # a sentence or two on the model, priors and algorithm, for the methods paragraph
    notes: tuple[str, ...] = ()  # shown with this fit in the report
    problems: tuple[str, ...] = ()  # backend-specific reasons to mark the fit as not converged
    versions: dict[str, str] = field(default_factory=dict)  # of software that is not a Python distribution

    # For samplers.
    log_posterior: np.ndarray | None = None  # or another label-invariant measure of fit
    other_counts: dict[str, np.ndarray] = field(default_factory=dict)  # such as "components"
    traces: dict[str, np.ndarray] = field(default_factory=dict)  # such as "alpha"
    divergences: int | None = None
    model: str | None = None  # fits with the same text here have the same posterior of K, and are compared
    k_prior: dict[int, float] | None = None
    # For each alternative prior, the log ratio of its probability of each K to that of the prior used.
    reweightings: dict[str, dict[int, float]] = field(default_factory=dict)
    # Prior of the number of components, and its posterior given each value of K: {K: {components: p}}.
    components_prior: dict[int, float] | None = None
    components_given_k: dict[int, dict[int, float]] | None = None

    # For criteria.
    score_table: dict[str, dict[int, float]] = field(default_factory=dict)  # model -> K -> score
    set_aside: dict[str, dict[int, float]] = field(default_factory=dict)  # the same, for degenerate fits
    selection_summary: ModelSelectionSummary | None = None
    criteria: tuple[Criterion, ...] = ()
    # The best fit at each K, instead of `mixtures`.
    groupings: dict[int, Grouping] = field(default_factory=dict)
