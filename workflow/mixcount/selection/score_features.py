"""The features of a candidate that come from the likelihoods of the fits. docs/verdict.md lists them."""

import math

import numpy as np

from mixcount.selection.boundary_features import Features, compress_signed
from mixcount.selection.candidates import Candidate
from mixcount.selection.fit_cache import FittedModelCache
from mixcount.selection.fitted_model import FittedModel
from mixcount.selection.penalized_score import compute_uniform_score
from mixcount.selection.quick_partitions import MAX_QUICK_K

_MAX_DEFICIT = 1e4  # of score; also that of a K or a fit that has no score
_LINEAR_SCALES = (None, "raw scale", "latent scale")
_MAX_FEW_ITEMS = 12
_MAX_ROW_COUNT = 20_000  # beyond which more rows change nothing but the scores


def compute_score_features(
    candidates: list[Candidate], fits: FittedModelCache, group_count_scores: dict[int, float]
) -> Features:
    """Return how each candidate's fit (C,), and its number of groups, score against the best."""
    k_values, scores = (
        np.array([each.k for each in candidates]),
        np.array([fits.score(each.fit) for each in candidates]),
    )
    deficits = (fits.score(fits.get_best()) - scores).clip(0, _MAX_DEFICIT)
    least_deficits = np.where(k_values[:, None] == k_values, deficits, np.inf).min(axis=1)
    k_deficits = _look_up_deficits(group_count_scores, k_values)
    best_k, *other_ks = sorted(group_count_scores, key=group_count_scores.__getitem__, reverse=True)
    margin = _look_up_deficits(group_count_scores, np.array(other_ks[:1] or [0]))[0]
    # Of the fits at one number of components, the last in ascending order stays in a dictionary.
    by_bic = sorted(fits, key=lambda fit: fit.bic)
    bics = {fit.k: fit.bic for fit in by_bic}
    base_bics = {fit.k: fit.bic for fit in by_bic if fit.model.is_base_model} or bics
    return {
        "score_deficit": np.log1p(deficits / 2),
        "score_deficit_per_row": np.log1p(20 * deficits / fits.n).clip(0, 6),
        "score_deficit_at_k": np.log1p((deficits - least_deficits) / 2),
        "k_deficit": np.log1p(k_deficits / 2),
        "k_deficit_per_row": np.log1p(20 * k_deficits / fits.n).clip(0, 6),
        "k_deficit_linear": k_deficits.clip(0, 30),
        "k_margin": compress_signed(np.where(k_values == best_k, margin, -k_deficits).clip(-1e3, 1e3) / 2),
        "k_offset": (k_values - best_k).clip(-4, 4),
        "k_ratio": np.log(k_values / max(best_k, 1)).clip(-2, 2),
        "bic_deficit": np.log1p(_look_up_deficits(bics, k_values) / 2),
        "base_bic_deficit": np.log1p(_look_up_deficits(base_bics, k_values) / 2),
        "merge_penalty": np.log1p([each.merge_penalty or 0.0 for each in candidates]),
        "is_merge_tested": np.array([each.merge_penalty is not None for each in candidates]),
        "components_per_group": np.log([each.fit.k for each in candidates] / k_values),
        "is_base_model": np.array([each.fit.model.is_base_model for each in candidates]),
        "is_log_like": np.array(
            [each.fit.model.choices.get("scale") not in _LINEAR_SCALES for each in candidates]
        ),
        "entropy": np.log(np.array([each.entropy for each in candidates]).clip(0) / fits.n + 0.003),
        "is_one_group": k_values == 1,
        "is_two_groups": k_values == 2,
        "is_three_groups": k_values == 3,
        "is_k_searched": np.array([k in group_count_scores for k in k_values.tolist()]),
        "group_count": np.log(k_values.clip(max=MAX_QUICK_K + 1)),
    }


def compute_elbow_features(k_values: np.ndarray, fits: list[FittedModel], coordinate_count: int) -> Features:
    """Return the gain in log likelihood from the component after each K (C,), and the drop in gain at K.

    `fits` all have one model.
    """
    log_likelihoods, n = np.full(k_values.max() + 2, -1e12), fits[0].n if fits else 1.0
    for fit in (fit for fit in fits if fit.k <= len(log_likelihoods)):
        log_likelihoods[fit.k - 1] = max(log_likelihoods[fit.k - 1], fit.optimum.log_likelihood)
    gains = np.log(
        (np.diff(np.maximum.accumulate(log_likelihoods)) / n).clip(0, 5) + 0.01 + coordinate_count / n
    )
    drops = gains[k_values - 2] - np.maximum(gains[k_values - 1], gains[k_values])
    return {"next_gain": gains[k_values - 1], "elbow": np.where(k_values > 1, drops, 0.0)}


def compute_dataset_features(
    fits: FittedModelCache,
    group_count_scores: dict[int, float],
    coordinate_count: int,
    trait_advantage: float,
) -> dict[str, float]:
    """Return the features that all candidates share. They tell the model how far to trust each of the others."""
    best, best_total = fits.get_best(), max(group_count_scores.values())
    base_bic = max((fit.bic for fit in fits if fit.model.is_base_model), default=best.bic)
    uniform_advantage = (
        compute_uniform_score(best) - fits.score(best) if "scale" in best.model.choices else -100
    )
    return {
        "row_count": math.log(min(fits.n, _MAX_ROW_COUNT)),
        "column_count": math.log(min(coordinate_count, 30)),
        "is_univariate": coordinate_count == 1,
        "is_categorical": best.model.is_latent or "categorical" in best.model.name,
        "is_discrete": "scale" not in best.model.choices,
        "is_best_a_base_model": best.model.is_base_model,
        "best_component_count": math.log(min(best.k, MAX_QUICK_K + 1)),
        "shape_gain": math.log1p(20 * (max(fit.bic for fit in fits) - base_bic) / fits.n),
        "competing_k_count": math.log(
            sum(math.exp((each - best_total) / 6) for each in group_count_scores.values())
        ),
        "uniform_advantage": float(compress_signed(np.clip(np.nan_to_num(uniform_advantage), -100, 30))),
        "trait_advantage": float(compress_signed(np.clip(trait_advantage / 10, -10, 3))),
    }


def compute_interaction_features(features: Features) -> Features:
    """Return the evidence for K again for one column and for answers, where the likelihood is most reliable."""
    # The likelihood errs towards too few groups, so its evidence against a smaller K is the stronger.
    evidence = {
        "k_deficit": features["k_deficit"],
        "k_margin": features["k_margin"],
        "is_best_k": features["k_offset"] == 0,
        "is_undercount": (features["k_offset"] < 0) & ~features["is_one_group"],
    }
    return {
        f"{kind}_{name}": features[f"is_{kind}"] * values
        for kind in ("univariate", "categorical")
        for name, values in evidence.items()
    }


def separate_latent_class_features(features: Features, has_latent_classes: bool) -> Features:
    """Return `features` and those of latent classes of few items. One of the two sets is NaN: it does not apply.

    The response patterns of few items have no geometry, so only their likelihood tells the number of classes.
    """
    is_one_group, offsets = features["is_one_group"], features["k_offset"]
    class_features = {
        "overcount": offsets.clip(0),
        "overcount_deficit": features["k_deficit"] * (offsets > 0),
        "undercount_deficit": features["k_deficit"] * (offsets < 0) * ~is_one_group,
        "one_group_deficit": features["k_deficit"] * is_one_group,
        "trait_advantage": features["trait_advantage"] * is_one_group,
        "is_one_of_many": is_one_group & (offsets < -1),
    }
    unchanged = ("is_one_group", "score_deficit_at_k", "is_merge_tested", "multiplicity")
    class_features |= {name: features[name] for name in unchanged}
    applies = has_latent_classes & (features["column_count"] <= math.log(_MAX_FEW_ITEMS))
    return {name: np.where(applies, np.nan, values) for name, values in features.items()} | {
        f"latent_class_{name}": np.where(applies, values, np.nan) for name, values in class_features.items()
    }


def _look_up_deficits(scores: dict[int, float], k_values: np.ndarray) -> np.ndarray:
    """Return the best of `scores` less that of each K (C,)."""
    deficits = max(scores.values()) - np.array([scores.get(k, -math.inf) for k in k_values])
    return deficits.clip(0, _MAX_DEFICIT)
