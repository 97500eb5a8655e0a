"""The schema of the JSON files. A change to a released record needs a migration in migrations.py."""

import math
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from mixcount.interface.criteria import Criterion, ModelSelectionSummary
from mixcount.interface.declaration import About, Counts, Trait
from mixcount.storage.migrations import FORMAT

Status = Literal["ok", "skipped", "unavailable", "failed", "timeout"]
# JSON stores NaN as null.
NullableFloat = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]


class Record(BaseModel):
    """An immutable record that is stored as JSON. Unknown keys are ignored."""

    model_config = ConfigDict(frozen=True)


class Diagnostics(Record):
    """Convergence diagnostics. `ess` and `rhat` are those of K; `mcse` is the largest over its probabilities."""

    converged: bool | None = None  # None for a criterion, which has no chains
    ess: float | None = None
    rhat: float | None = None
    mcse: float | None = None
    divergences: int | None = None
    rhat_log_posterior: float | None = None
    problems: list[str] = []  # the reasons why `converged` is false

    # The mapping protocol, so that `diagnostics["ess"]` works as it does on summary.json.
    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __contains__(self, name: str) -> bool:
        return name in vars(self)

    def get(self, name: str, default: Any = None) -> Any:
        """Return the field `name`, or `default` if there is none."""
        return vars(self).get(name, default)

    def keys(self) -> list[str]:
        """Return the field names."""
        return list(vars(self))

    def items(self) -> list[tuple[str, Any]]:
        """Return the (name, value) pair of each field."""
        return list(vars(self).items())


class FitRecord(Record):
    """The status and main result of one fit: record.json, and an entry of summary.json."""

    format: int = FORMAT
    backend: str
    status: Status
    reason: str | None = None
    counts: Counts | None = None
    n: int | None = None
    k: int | None = None
    k_mean: float | None = None
    k_posterior: dict[int, float] | None = None
    k_scores: dict[int, float] | None = None
    diagnostics: Diagnostics = Diagnostics()
    seconds: float | None = None
    options: dict[str, Any] = {}
    seed: int
    versions: dict[str, str] = {}

    cpu_seconds: float | None = None
    k_mcse: dict[int, float] | None = None  # the Monte Carlo error of each probability
    k_set: list[int] | None = None  # the smallest 90% credible set; for scores, the near-ties
    k_tied: list[int] = []  # other K that tie with `k` within Monte Carlo error
    other_counts: dict[str, dict[int, float]] = {}  # name -> posterior
    traits: list[Trait] = []  # as the backend declares them for these options
    treated_as_exact: bool = False  # the data are rounded, and this backend cannot model that
    notes: list[str] = []

    @property
    def is_reliable(self) -> bool:
        """Whether the status is `ok` and the chains, if there are any, converged."""
        return self.status == "ok" and self.diagnostics.converged is not False


class Estimate(Record):
    """A point estimate and, if there are draws, its interval at the dataset's `confidence` and its standard error."""

    value: float
    low: float | None = None
    high: float | None = None
    se: float | None = None  # for a posterior, its SD


class Component(Record):
    """One row of a component table, in the user's units. Lists have an element for each data column."""

    weight: Estimate
    size: Estimate  # its number of observations
    parameters: list[tuple[str, int, Estimate]] = []  # (name, column index, estimate)
    mean: list[Estimate]  # `mean` and `sd` repeat `parameters`, if every column has both
    sd: list[Estimate]
    center: list[float] = []  # a normal's mean and covariance on the modelled scale (after any --transform)
    covariance: list[list[float]] = []


class Density(Record):
    """A column's marginal density on the modelled scale, with a pointwise credible band where there are draws."""

    x: list[float]
    mean: list[float]
    low: list[float] | None = None
    high: list[float] | None = None


class PredictiveCheck(Record):
    """A comparison of the fitted and the empirical CDF of one column, at a grid of points."""

    empirical_cdf: list[float]  # at each grid point
    cdf_differences: list[float]  # fitted minus empirical
    band: list[float]  # the half-width of the simultaneous 95% band of the differences
    passed: bool


class Partition(Record):
    """The partition with minimum expected variation of information, and the co-clustering matrix."""

    sizes: list[int]
    expected_vi: float  # in bits
    coclustering: list[list[int]]  # percent, for up to 120 evenly spaced rows, sorted by cluster and value
    coclustering_labels: list[int]


class Outlier(Record):
    """A row in a component of only one or two observations."""

    id: str
    values: list[NullableFloat]


class MixtureSummary(Record):
    """The summaries that are computed from a fit's mixtures."""

    densities: list[Density]
    modes: dict[int, float] | None  # the posterior of the number of modes; one column only
    modes_given_k: dict[int, dict[int, float]] = {}
    components: dict[int, list[Component]]  # by K, for the chosen K and the runners-up
    outliers: dict[int, list[list[Outlier]]]  # by the same K: each component of one or two rows
    log_likelihood: dict[int, float]  # by the same K: the approximate maximum, in the units of `Observations`
    checks: list[PredictiveCheck]
    partition: Partition


class BayesFactor(Record):
    """The Bayes factor of one K against the best K. If `bound` is set, `value` is an upper bound."""

    value: float
    error: float | None = None
    bound: bool = False


class Histogram(Record):
    """Bin edges, and the density in each bin."""

    edges: list[float]
    density: list[float]


class FitDetails(Record):
    """The remaining results of a fit whose status is `ok`: details.json."""

    format: int = FORMAT
    about: About
    method: str = ""
    model: str | None = None
    chains: int | None = None
    draws: int | None = None  # per chain
    k_prior: dict[int, float] | None = None
    traces: dict[str, list[list[float]]] = {}  # "K", "log posterior", ...: thinned, one list per chain
    parameters: dict[str, Estimate] = {}  # such as alpha
    histograms: dict[str, Histogram] = {}  # of the same parameters
    # The posterior of K under a non-local prior, which downweights nearly identical and very small components.
    nonlocal_posterior: dict[int, float] = {}
    nonlocal_mean_weights: dict[int, float] = {}  # K -> the mean importance weight of its draws
    nonlocal_relative_errors: dict[int, float] = {}  # K -> the relative Monte Carlo error of that mean
    separated_group_counts: dict[int, int] = {}  # K -> the number of well-separated sets of its components
    reweighted: dict[str, dict[int, float]] = {}  # alternative prior on K or alpha -> the posterior of K
    refitted: dict[str, dict[int, float]] = {}  # alternative prior on the variances -> the posterior of K
    bayes_factors: dict[int, BayesFactor] = {}
    score_table: dict[str, dict[int, float]] = {}  # model -> K -> score
    degenerate_scores: dict[str, dict[int, float]] = {}  # the same, for the excluded degenerate fits
    criteria: list[Criterion] = []
    selection_summary: ModelSelectionSummary | None = None
    mixture: MixtureSummary | None = None


class DatasetRecord(Record):
    """The summary of a dataset that the verdict and the report use: datasets/NAME.json."""

    format: int = FORMAT
    name: str
    source: str
    columns: list[str]
    n: int
    dropped: int  # input rows with a missing value
    transform: Literal["log", "arcsinh"] | None = None
    cofactors: list[float] = []  # of each column, under the arcsinh
    step: list[float]
    features: list[str] = []  # as in `Observations`
    censored: int = 0
    input_summary: str = ""  # one line on the fitted columns and the used and dropped rows
    notes: list[str] = []
    histograms: list[Histogram]  # one per column, on the modelled scale
    points: list[list[float | None]]  # up to 1,000 evenly spaced rows on that scale; None if missing
    distribution: str = "auto"  # as requested
    confidence: float = 0.95  # the level of every interval


class Verdict(Record):
    """The number of groups in one dataset, with its uncertainty and its explanation."""

    k: int | None
    plausible: list[int]
    text: str
    warnings: list[str] = []
    basis: str | None = None  # the label of the primary fit
    differences: list[str] = []  # why the methods' results differ
    headline: str = ""  # at most three sentences, for the top of the report and the terminal
    details: list[str] = []  # the rest of `text`: how it was decided, and what it assumes
    distribution: str | None = None  # the distribution of the groups
    support: dict[int, float] = {}  # the weight of each K


class Agreement(Record):
    """Two fits of one model, compared at the K where they differ most in Monte Carlo errors."""

    labels: tuple[str, str]
    k: int
    difference: float
    error: float
    agree: bool


class VerdictRecord(Record):
    """A dataset's verdict and the fits that it was decided on. summary.json repeats `verdict` and `fits`."""

    format: int = FORMAT
    verdict: Verdict
    fits: dict[str, FitRecord]
    agreements: list[Agreement] = []
    failure_reason: str = ""  # why no groups could be estimated
    data_checksum: str | None = None  # of the dataset's .npz file
    groups_checksum: str | None = None  # of groups.npz
    inputs_digest: str = ""  # of the data, fits and code; a run decides again if it has changed
