"""The fitted model and its selection in a reviewer's terms, with references."""

from typing import TYPE_CHECKING

import numpy as np

from mixcount.formatting import format_list
from mixcount.report.regression_text import describe_design
from mixcount.report.views import FitView

if TYPE_CHECKING:
    from mixcount.distributions._base import Distribution
    from mixcount.postprocessing.grouped_mixture import GroupedMixture

# In-text citation -> the rest of the reference.
REFERENCES = {
    "Banfield and Raftery 1993": "Biometrics 49, 803-821",
    "Barndorff-Nielsen 1997": "Scandinavian Journal of Statistics 24, 1-13",
    "Bozdogan 1987": "Psychometrika 52, 345-370",
    "Celeux and Govaert 1995": "Pattern Recognition 28, 781-793",
    "Dempster, Laird and Rubin 1977": "Journal of the Royal Statistical Society B 39, 1-38",
    "Goodman 1974": "Biometrika 61, 215-231",
    "Hennig 2010": "Advances in Data Analysis and Classification 4, 3-34",
    "Mardia and Jupp 2000": "Directional Statistics, Wiley",
    "McFadden 1974": "in Frontiers in Econometrics, Academic Press, 105-142",
    "McLachlan and Peel 2000": "Finite Mixture Models, Wiley",
    "Schwarz 1978": "Annals of Statistics 6, 461-464",
}
MAX_NAMED_COLUMNS = 4
_FAMILY_NAMES = {
    "normal": "normal (Gaussian)",
    "skewed": "normal-inverse-Gaussian (Barndorff-Nielsen 1997)",
    "poisson": "Poisson",
    "negative_binomial": "negative binomial",
    "categorical": "categorical, as in latent class analysis (Goodman 1974)",
    "von_mises": "von Mises (Mardia and Jupp 2000)",
    "wrapped_normal": "wrapped normal (Mardia and Jupp 2000)",
}
# By the values of `Distribution.get_choices`.
_SCALE_PHRASES = {
    "log scale": "after a log transformation",
    "shifted-log scale": "after a shifted log transformation",
    "arcsinh scale": "after an inverse hyperbolic sine (arcsinh) transformation",
    "log-like scale": "after a log, shifted log or arcsinh transformation of the skewed variables",
    "latent scale": "on a latent scale that thresholds divide into the ordinal responses",
}
_COVARIANCE_PHRASES = {
    "common variance": "equal variances",
    "free variance": "unequal variances",
    "common covariance": "a common full covariance matrix (model EEE; Celeux and Govaert 1995)",
    "proportional covariance": "proportional full covariance matrices (model VEE; Celeux and Govaert 1995)",
    "free covariance": "unconstrained covariance matrices (model VVV; Celeux and Govaert 1995)",
    "common-diagonal covariance": "a common diagonal covariance matrix (model EEI; Celeux and Govaert 1995)",
    "proportional-diagonal covariance": "proportional diagonal covariances (model VEI; Celeux and Govaert 1995)",
    "diagonal covariance": "unequal diagonal covariance matrices (model VVI; Celeux and Govaert 1995)",
    "low-rank covariance": "proportional factor-analytic covariance matrices",
}
_SKEW_PHRASES = {
    "symmetric shape": "symmetric tails of equal weight",
    "shared shape": "a common skewness and tail weight",
    "own-skew shape": "unequal skewness and a common tail weight",
    "own shape": "unequal skewness and tail weights",
}
_CAIC_SELECTION = "The number of groups was selected by the consistent AIC (CAIC; Bozdogan 1987)."
_DISPERSION_PHRASES = {"shared shape": "a common dispersion", "own shape": "unequal dispersions"}


def describe_model(mixture: GroupedMixture, fit: FitView, basis: FitView) -> list[str]:
    """Return sentences on the components of `mixture`, its estimation by `fit`, and the selection of K by `basis`."""
    selection = _CAIC_SELECTION if mixture.dataset.design else _describe_selection(basis)
    return [
        *_describe_components(mixture, fit),
        *describe_design(mixture),
        _describe_estimation(fit),
        selection,
    ]


def list_references(paragraph: str) -> list[str]:
    """Return the references of the works that `paragraph` cites."""
    return [
        f"{citation[:-5]} ({citation[-4:]}), {source}."
        for citation, source in REFERENCES.items()
        if citation in paragraph
    ]


def name_variables(columns: list[str]) -> str:
    """Return the names of `columns` or, if there are many, their number."""
    return format_list(columns) if len(columns) <= MAX_NAMED_COLUMNS else f"{len(columns)} variables"


def _describe_components(mixture: GroupedMixture, fit: FitView) -> list[str]:
    parts, columns = mixture.distribution.parts, mixture.dataset.columns
    has_choices = fit.details.selection_summary is not None  # other backends do not record their constraints
    clauses = [_describe_part(part, has_choices) for part in parts]
    if len(parts) == 1:
        sentences = [f"The components were {clauses[0]}."]
    else:
        blocks = "; ".join(
            f"for {name_variables([columns[column] for column in part.columns])}, {clause}"
            for part, clause in zip(parts, clauses, strict=True)
        )
        sentences = [f"Within a component, these blocks of variables were independent: {blocks}."]
    if mixture.point_masses:
        values = format_list(f"{value:g}" for value in mixture.point_masses.values())
        sentences.append(f"The values at {values} were modelled by a point mass.")
    if np.isnan(mixture.dataset.values).any():
        sentences.append(
            "Incomplete rows were included, on the assumption that values are missing at random."
        )
    if mixture.outliers:
        sentences.append("Outliers were modelled by a uniform noise component (Banfield and Raftery 1993).")
    free_groups = [
        group for group in mixture.component_groups[: mixture.mixture.parameters.shape[1]] if group
    ]
    if len(free_groups) > len({*free_groups}):
        sentences.append("Overlapping components were merged into groups (Hennig 2010).")
    return sentences


def _describe_part(part: Distribution, has_choices: bool) -> str:
    """Return the phrase that completes "the components were ..." for the columns of `part`."""
    choices = part.get_choices()
    shape_phrases = _SKEW_PHRASES if part.name == "skewed" else _DISPERSION_PHRASES
    constraints = [
        phrases[choices[name]]
        for name, phrases in (("covariance", _COVARIANCE_PHRASES), ("shape", shape_phrases))
        if has_choices and choices.get(name) in phrases
    ]
    if len(part.columns) > 1 and "covariance" not in choices:
        constraints.append("local independence of the variables")
    family = _FAMILY_NAMES.get(part.name, part.display_name)
    phrase = " ".join(filter(None, [family, _SCALE_PHRASES.get(choices.get("scale", ""))]))
    return f"{phrase}, with {' and with '.join(constraints)}" if constraints else phrase


def _describe_estimation(fit: FitView) -> str:
    if fit.details.selection_summary:
        return (
            "Parameters were estimated by maximum likelihood, with the EM algorithm (Dempster, Laird and Rubin 1977) "
            "from several starting values."
        )
    citation = fit.details.about.citation.rstrip(".")
    return f"The method was: {fit.title}{f'; see {citation}' if citation else ''}."


def _describe_selection(basis: FitView) -> str:
    if basis.is_calibrated:
        return (
            "The number of groups and the form of the components were selected by a conditional logit model "
            "(McFadden 1974), trained on datasets with known classes, which gives each candidate partition a "
            "probability from its penalized likelihood and the separation of its groups."
        )
    if basis.record.k_posterior:
        prior = " under a non-local prior" if basis.details.nonlocal_posterior else ""
        return f"The number of components was the mode of its posterior distribution{prior}."
    criterion, summary = basis.details.about.criterion, basis.details.selection_summary
    if criterion == "BIC" or (summary and not summary.counts_groups):
        return (
            "The number of components was selected by the Bayesian information criterion (BIC; Schwarz 1978)."
        )
    return f"The number of {basis.short_count_description} was that with the best {criterion}."
