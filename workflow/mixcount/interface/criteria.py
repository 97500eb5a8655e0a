"""The results of model selection by an information criterion. They are also stored in details.json."""

from pydantic import Field

from mixcount.interface.declaration import StrictModel


class Criterion(StrictModel):
    """The criteria of one model at one K. AIC, BIC and ICL are 2 log likelihood - penalty: larger is better."""

    model: str
    distribution: str
    k: int  # the number of components
    groups: int | None  # the number of groups, if this is the best fit with that number
    log_likelihood: float
    parameters: int
    aic: float
    bic: float
    icl: float
    entropy: float  # from 0 to 1, where 1 means that every row's component is certain
    smallest: float  # the number of observations in the smallest component
    score: float | None  # the penalized score of that number of groups
    p_value: float | None = None  # of the bootstrap likelihood-ratio test of k against k + 1
    converged: bool | None = None  # if False, the log likelihood is a lower bound of the model's maximum


class FitIndexRow(StrictModel):
    """The fit indices at one K. AIC, BIC, SABIC and ICL are -2 log likelihood + penalty: smaller is better."""

    k: int  # the number of components
    log_likelihood: float
    parameters: int
    aic: float
    bic: float
    sabic: float  # with (n + 2) / 24 in place of n (Sclove 1987)
    icl: float
    entropy: float
    smallest: float
    blrt_p: float | None  # of the bootstrap likelihood-ratio test of k - 1 against k
    blrt_replicates: int | None
    converged: bool  # if False, the log likelihood is a lower bound
    assigned_sizes: list[float]  # (k,) the observations whose most probable component each is, descending
    average_probabilities: list[float | None]  # (k,) their mean posterior probability of it; None without any


class FitIndexTable(StrictModel):
    """The fit indices of one `model` on `n` observations, by ascending K."""

    model: str
    n: float
    rows: list[FitIndexRow]


class SelectedModelSummary(StrictModel):
    """A description of the best fit at one K."""

    distribution: str
    display_name: str  # as in "the groups are ..."
    model: str
    components: int  # the number within the groups, excluding point masses
    normal: bool = False  # its components are normal on the scale of the other backends' input
    is_base_model: bool = False  # `normal`, with one component per group and no fixed component
    outliers: list[float] = Field(default=[])  # their values, for univariate data
    outlier_row_count: int = 0
    unassigned_count: float = 0.0  # the expected number of outliers and uniform-noise observations
    point_masses: list[float] = Field(default=[])  # the values of the groups that are point masses


class ModelSelectionSummary(StrictModel):
    """What K counts, and the selected model at each K, for a backend that selects its model."""

    counts_groups: bool  # K counts groups; otherwise components of the distribution that the user requested
    selected_models: dict[int, SelectedModelSummary]
    probabilities: dict[int, float] = Field(default={})  # of each number of groups, if they are calibrated
    is_at_limit: bool = False  # the best fit has as many components as the search was allowed
    trait_advantage: float | None = None  # the BIC of one latent trait minus that of the best latent classes
    normal_k: int | None = None  # a lower bound on the number of normal components that BIC selects
    fit_indices: FitIndexTable | None = None  # of the reported model
