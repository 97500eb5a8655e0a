"""One NUTS chain on the stick-breaking model. Allocations are drawn afterwards, to count the occupied components."""

from dataclasses import dataclass

import numpy as np

from mixcount.interface import Mixtures
from mixcount.interface.observations import Scaling
from mixcount.mcmc.chains import ChainDraws
from mixcount.mcmc.stick_breaking import compiled, layout, reweighting
from mixcount.model.component_prior import ComponentPrior
from mixcount.postprocessing.likelihood import iterate_log_joint_blocks, normalize_log_joint
from mixcount.preprocessing.rows import Rows

_MIN_SEPARATION = 2.5  # in sds; NUTS seldom switches the labels of components that are further apart
_PRIOR_COST_IN_ROWS = 300  # the cost of one stick's prior, relative to that of its likelihood for one row


@dataclass
class StageSettings:
    """The settings of the next stage, which all chains share."""

    stick_count: int
    target_accept: float = 0.96  # NUTS's target acceptance rate; a lower one gives too many divergences
    tuning_steps: int = 0


class StickBreakingChain:
    """A chain that samples under `sampling_prior` and reweights to `target_prior`, from `initial_k` components."""

    def __init__(
        self,
        rng: np.random.Generator,
        y: np.ndarray,
        sampling_prior: ComponentPrior,
        target_prior: ComponentPrior,
        alpha: float | None,
        settings: StageSettings,
        initial_k: int,
    ) -> None:
        self.rng, self.y, self.alpha, self.settings = rng, y, alpha, settings
        self.sampling_prior, self.target_prior = sampling_prior, target_prior
        self.point = layout.initialize_point(rng, y, sampling_prior, settings.stick_count, initial_k)
        self.last_draw: tuple[np.ndarray, Mixtures] | None = None  # the draw, and its occupied components

    def advance(self, sweep_count: int, mixture_count: int) -> ChainDraws:
        """Anchor a stick to each group, retune NUTS, and return `sweep_count` draws; see `Chain.advance`."""
        (n, d), stick_count = self.y.shape, self.settings.stick_count
        if sweep_count == 0:
            compiled.compile_callbacks(d)
            return ChainDraws.from_normal_mixtures({}, Mixtures.blank(0, 1, d))
        anchors = np.zeros((2 * d, 0))
        if self.last_draw is not None:
            draw, mixture = self.last_draw
            means, sds = mixture.means[0], np.sqrt(mixture.covariances[0].diagonal(axis1=1, axis2=2))
            anchored = _select_separated_components(mixture.weights[0], means, sds)[: stick_count // 2]
            anchors = np.hstack([means, sds])[anchored].T
            self.point = layout.reorder_sticks(self.rng, self.point, draw, d, stick_count, anchored)
        result = compiled.run_nuts(
            d,
            layout.pack_inputs(self.y, self.sampling_prior, self.alpha, stick_count, anchors),
            self.point,
            seed=int(self.rng.integers(2**63)),
            tuning_steps=self.settings.tuning_steps,
            draw_count=sweep_count,
            target_accept=self.settings.target_accept,
        )

        mixtures = layout.unpack_mixtures(result.draws, d)
        is_occupied, log_likelihood = _draw_occupancy(self.rng, self.y, mixtures)
        weights = mixtures.weights * is_occupied
        occupied = Mixtures(
            weights / weights.sum(axis=1, keepdims=True), mixtures.means, mixtures.covariances
        )
        self.point, self.last_draw = result.last_point, (result.draws[-1], occupied[-1:])

        log_weights = reweighting.compute_log_weights(occupied, self.sampling_prior, self.target_prior)
        (resampled,) = reweighting.resample_systematic(log_weights[None])
        posterior_traces = {
            "k": is_occupied.sum(axis=1),
            "large_weight_count": (mixtures.weights > 1 / n).sum(axis=1),
            "last_occupied": is_occupied[:, -1],
            "log_posterior": log_likelihood,  # the prior density is omitted, since it depends on the sticks' order
            "alpha": result.draws[:, 0],
        }
        # The unit of the cost per draw is about a nanosecond.
        cost = result.gradient_counts.mean() * stick_count * (n + _PRIOR_COST_IN_ROWS) * (1 + d) / 2
        sampler_traces = {
            "diverged": result.diverged,
            "log_weight": log_weights,
            "cost": np.full(sweep_count, cost),
        }
        traces = {name: values[resampled] for name, values in posterior_traces.items()} | sampler_traces
        stored = (np.arange(1, mixture_count + 1) * sweep_count - 1) // max(mixture_count, 1)
        return ChainDraws.from_normal_mixtures(traces, occupied[resampled[stored]])


def _select_separated_components(weights: np.ndarray, means: np.ndarray, sds: np.ndarray) -> list[int]:
    """Return one occupied component per group, by decreasing weight: each is well separated from those before it."""
    selected: list[int] = []
    for k in np.argsort(-weights)[: np.count_nonzero(weights)]:
        standardized_differences = (means[selected] - means[k]) / ((sds[selected] + sds[k]) / 2)
        if (np.linalg.norm(standardized_differences, axis=1) > _MIN_SEPARATION).all():
            selected.append(int(k))
    return selected


def _draw_occupancy(
    rng: np.random.Generator, y: np.ndarray, mixtures: Mixtures
) -> tuple[np.ndarray, np.ndarray]:
    """Draw each row's label, and return the mask of occupied components (S, T) and the log likelihoods (S,)."""
    is_occupied, log_likelihood = np.zeros(mixtures.weights.shape, bool), np.zeros(len(mixtures))
    identity = Scaling(np.zeros(y.shape[1]), np.ones(y.shape[1]), log=False)
    for draws, _, log_joint in iterate_log_joint_blocks(Rows.from_values(y), mixtures.general(identity)):
        responsibilities, log_densities = normalize_log_joint(log_joint)
        uniforms = rng.random(log_densities.shape)[:, None]
        labels = (responsibilities[:, :-1].cumsum(axis=1) < uniforms).sum(axis=1)
        np.put_along_axis(is_occupied[draws], labels, True, axis=1)
        log_likelihood[draws] += log_densities.sum(axis=1)
    return is_occupied, log_likelihood
