"""A backend's metadata and the base classes of its options."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Counts = Literal["clusters", "components", "selected"]
Feature = Literal[
    "multivariate",
    "rounded",
    "counts",
    "censored",
    "errors",
    "weights",
    "missing",
    "truncated",
    "covariates",
    "outcomes",
    "labels",
    "samples",
]
# The properties of a fit's method by which the verdict ranks it and explains its result.
Trait = Literal["fixed_prior", "adaptive_prior", "dirichlet_process", "stock_search"]
Precision = Annotated[
    float, Field(gt=0, lt=1, description="Stop when each probability's Monte Carlo error is below this.")
]

COUNTS_DESCRIPTIONS: dict[Counts, str] = {
    "clusters": "components with observations",
    "components": "components of the model, empty ones included",
    "selected": "the single K that a criterion picks",
}


class StrictModel(BaseModel):
    """An immutable model that rejects unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Times(StrictModel):
    """In `About.variants`, a factor by which to multiply an option's value."""

    times: float


class CrossCheck(StrictModel):
    """Marks a built-in backend that the verdict does not need. It runs only on request or in the cases below."""

    quick_values: int = 0  # it runs on a few datasets of up to this many values (rows x columns)
    needed_for: frozenset[str] = frozenset()  # the distributions for which the verdict needs it


class About(StrictModel):
    """A backend's metadata."""

    title: str
    counts: Counts
    takes: frozenset[Feature] = frozenset()  # the supported features, besides one column of exact values
    distributions: frozenset[str] = frozenset({"normal"})  # of its components; "auto" if it selects one
    # Python packages. If one is missing, the status is `unavailable`; an upgrade makes stored fits stale.
    requires: tuple[str, ...] = ()
    install: str = ""  # the command that installs them, if it is not `pip install`
    citation: str = ""
    criterion: str = "BIC"  # the name of the scores, if it returns any
    threads: int = Field(default=1, ge=1)  # the maximum that it can use
    memory_mb: int = Field(default=2000, ge=1)
    # Above this many values (rows x columns) it is skipped, unless `force` is set.
    max_values: int | None = None
    cross_check: CrossCheck | None = None
    variants: dict[str, dict[str, Any]] = {}  # name -> options: refits for prior sensitivity
    traits: dict[Trait, dict[str, Any]] = {}  # trait -> the options under which a fit has it; {} for always

    def traits_of(self, options: dict[str, Any]) -> list[Trait]:
        """Return the traits of a fit with these `options`."""
        return [trait for trait, required in self.traits.items() if required.items() <= options.items()]

    def variant(self, name: str, options: dict[str, Any]) -> dict[str, Any]:
        """Return `options` with the overrides of the variant `name` applied."""
        return options | {
            key: options[key] * value.times if isinstance(value, Times) else value
            for key, value in self.variants[name].items()
        }


class BaseOptions(StrictModel):
    """Options that every backend has."""

    force: bool = Field(default=False, description="Run even on data above the backend's size limit.")


class SamplerOptions(BaseOptions):
    """Options that the samplers share."""

    chains: int = Field(
        default=4, ge=1, le=64, description="Number of chains, initialized at both low and high K."
    )
    draws: int | None = Field(
        default=None, ge=4, description="Draws retained per chain; disables automatic stopping."
    )
    burn: int | None = Field(
        default=None, ge=0, description="Burn-in sweeps per chain; disables automatic stopping."
    )
    mcse: Precision = 0.005
