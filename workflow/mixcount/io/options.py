"""The options for reading a table, shared by the command line, the config and the Python API."""

import math
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator


class DataOptions(BaseModel):
    """The roles of the columns, and how the values were recorded. A field's title is its metavar in `--help`."""

    # YAML reads a column called 2019 as a number.
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    column: list[str] = Field(
        default_factory=list,
        title="NAME",
        description="The column of values; name several, or 'v*', to fit them together. Default: the only numeric one.",
    )
    id: str | None = Field(
        default=None, title="NAME", description="The column that labels the rows in the results."
    )
    by: str | None = Field(
        default=None, title="NAME", description="Fit each group in this column separately."
    )
    transform: Literal["log", "arcsinh"] | None = Field(
        default=None, description="Fit the logarithms of the values, or arcsinh(value / cofactor)."
    )
    cofactor: float | None = Field(
        default=None,
        gt=0,
        allow_inf_nan=False,
        title="C",
        description="The cofactor of --transform arcsinh. Default: estimated for each column.",
    )
    count: str | None = Field(default=None, title="NAME", description="The column of each value's frequency.")
    error: list[str] = Field(
        default_factory=list,
        title="NAME",
        description="The column of each value's measurement error; once, or once for each --column.",
    )
    error_sigmas: int = Field(
        default=1, ge=1, le=2, title="1|2", description="Whether the errors are 1 or 2 standard deviations."
    )
    missing: list[str] = Field(
        default_factory=list,
        title="CODE",
        description="A value that means missing in every fitted column; repeatable. `none` infers no code. "
        "Default: nines, such as 99 or -999, far outside a column's range.",
    )
    complete_rows: bool = Field(
        default=False, description="Fit only the rows without a missing value (listwise deletion)."
    )
    step: float | None = Field(
        default=None,
        ge=0,
        allow_inf_nan=False,
        title="WIDTH",
        description="The step that the values were rounded to; 0 treats them as exact. Default: detected.",
    )
    sheet: str | None = Field(
        default=None, title="NAME", description="The workbook's sheet. Default: the only one with numbers."
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark, if it is ambiguous in the file."
    )
    distribution: str = Field(
        default="auto",
        title="NAME",
        description="The distribution of a group, such as normal, skewed or poisson. Default: chosen from the data.",
    )
    k: int | None = Field(
        default=None, ge=1, title="N", description="Describe this many groups, regardless of the evidence."
    )
    confidence: float = Field(
        default=0.95,
        ge=0.5,
        lt=1,
        title="LEVEL",
        description="The level of every interval, such as 0.9. Default: 0.95.",
    )
    specificity: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        title="P",
        description="Also give the cut-off that has this specificity, such as 0.99.",
    )
    calibration: Path | None = Field(
        default=None,
        title="FILE",
        description="A model from `mixcount calibrate`, in place of the shipped one.",
    )
    share_by: str | None = Field(
        default=None,
        title="NAME",
        description="The same groups at every level of this column, with different mixing proportions.",
    )
    covariate: list[str] = Field(
        default_factory=list,
        title="NAME",
        description="A column that predicts group membership, by multinomial logit; repeatable.",
    )
    three_step: bool = Field(
        default=False,
        description="Fit the groups without the covariates, then estimate their effects with a bias adjustment.",
    )
    outcome: list[str] = Field(
        default_factory=list,
        title="NAME",
        description="A column to compare between the groups, which does not shape them; repeatable.",
    )
    label: str | None = Field(
        default=None,
        title="NAME",
        description="The column with the known group of some rows; blank for the others.",
    )
    sample_id: str | None = Field(
        default=None,
        title="NAME",
        description="The column of the sample that each row is nested in. Tests take the sample as the unit.",
    )
    predictor: list[str] = Field(
        default_factory=list,
        title="NAME",
        description="Each group is a linear regression of the values on this column; repeatable.",
    )
    subject: str | None = Field(
        default=None,
        title="NAME",
        description="The column of the subject that each row measures. All rows of a subject are in one group.",
    )
    time: str | None = Field(
        default=None,
        title="NAME",
        description="With --subject: each group is a polynomial trajectory in this column.",
    )
    degree: int | None = Field(
        default=None, ge=1, le=5, title="N", description="The degree of the trajectories. Default: 1."
    )
    trials: list[str] = Field(
        default_factory=list,
        title="NAME",
        description="The values are successes out of the trials in this column; once, or once for each --column.",
    )
    period: float | None = Field(
        default=None,
        gt=0,
        allow_inf_nan=False,
        title="P",
        description="The values are angles or times with this period.",
    )
    truncated: str | None = Field(
        default=None,
        title="LOW:HIGH",
        description="Only values from LOW to HIGH could be observed; either bound may be omitted.",
    )
    weight: str | None = Field(
        default=None,
        title="NAME",
        description="The column of each row's weight. Weights count for at most their effective sample size.",
    )
    sample_size: float | None = Field(
        default=None,
        gt=0,
        allow_inf_nan=False,
        title="N",
        description="The number of observations, for scaled counts, percentages or weights.",
    )
    edges: Literal["lower", "upper"] | None = Field(
        default=None, description="A frequency table gives these edges of its bins, not their midpoints."
    )
    each_column: bool = Field(default=False, description="Fit each numeric column as a separate dataset.")

    @field_validator("column", "covariate", "outcome", "predictor", "error", "trials", mode="before")
    @classmethod
    def _parse_column_names(cls, value: Any) -> Any:
        if value is None:
            return []
        return [value] if isinstance(value, str | int | float) else value

    @field_validator("missing", mode="before")
    @classmethod
    def _parse_missing_codes(cls, value: Any) -> Any:
        if value is None:
            return []
        items = [value] if isinstance(value, str | Real) else value
        if not isinstance(items, Iterable):
            return value
        codes = [str(item).strip() for item in items]
        if len(codes) > 1 and "none" in map(str.lower, codes):
            raise ValueError(f"give either `none` or codes, not {', '.join(codes)}")
        return codes

    @field_validator("truncated", mode="before")
    @classmethod
    def _parse_truncation(cls, value: Any) -> Any:
        if isinstance(value, tuple | list):
            value = ":".join("" if bound is None else str(bound) for bound in value)
        if value is not None:
            _parse_bounds(str(value))
        return value

    @property
    def missing_codes(self) -> tuple[str, ...]:
        """The codes that `missing` lists; empty for `none`."""
        return tuple(code for code in self.missing if code.lower() != "none")

    @model_validator(mode="after")
    def _check_cofactor(self) -> Self:
        if self.cofactor and self.transform != "arcsinh":
            raise ValueError("--cofactor needs --transform arcsinh")
        return self

    @model_validator(mode="after")
    def _check_three_step(self) -> Self:
        if self.three_step and not self.covariate:
            raise ValueError("--three-step needs --covariate NAME")
        return self

    @model_validator(mode="after")
    def _check_time(self) -> Self:
        if self.time and not self.subject:
            raise ValueError("--time needs --subject NAME; for independent rows, use --predictor NAME")
        if self.degree and not self.time:
            raise ValueError("--degree needs --time NAME")
        return self

    @property
    def bounds(self) -> tuple[float | None, float | None] | None:
        """The lower and upper bound of `truncated`; None for an open side."""
        return None if self.truncated is None else _parse_bounds(self.truncated)


def _parse_bounds(text: str) -> tuple[float | None, float | None]:
    """Return the bounds in LOW:HIGH, with None for one that is omitted or infinite."""
    try:
        low_text, high_text = text.split(":")
        low, high = float(low_text.strip() or "-inf"), float(high_text.strip() or "inf")
    except ValueError:
        low = high = math.nan
    if not low < high or (math.isinf(low) and math.isinf(high)):
        raise ValueError(f"write LOW:HIGH with LOW below HIGH, such as 30:90, 30: or :90, not {text!r}")
    return None if math.isinf(low) else low, None if math.isinf(high) else high
