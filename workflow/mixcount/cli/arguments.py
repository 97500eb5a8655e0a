"""The options that several commands share."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from mixcount.errors import MixcountError
from mixcount.io.options import DataOptions

if TYPE_CHECKING:
    from mixcount.config import DatasetConfig


Seed = Annotated[
    int | None, Option(min=0, metavar="N", help="The same seed gives the same result. Default: 1.")
]
Cores = Annotated[int | None, Option(min=1, metavar="N", help="Maximum number of cores. Default: all.")]
Timeout = Annotated[float | None, Option(metavar="SECONDS", help="Time limit of each fit. Default: 3600.")]
OutputOption = Annotated[Path | None, Option(metavar="DIR", help="The output directory. Default: results.")]
Profile = Annotated[
    str | None, Option(metavar="NAME", help="Run on a cluster: `slurm`, or a Snakemake profile's directory.")
]
FILES_HELP = "A table: text, a workbook, Parquet, SPSS, Stata, SAS or FCS. Several files are stacked."
FIT_SETTING = "NAME.OPTION=VALUE"
FitSettings = Annotated[
    list[str] | None, Option("--set", metavar=FIT_SETTING, help="Set a fit's option; repeatable.")
]


def get_cpu_count() -> int:
    """Return the number of cores that this process may use."""
    return os.process_cpu_count() or 1


def get_explicit_options(parameters: Mapping[str, Any], names: Any) -> dict[str, Any]:
    """Return the `parameters` among `names` that were given on the command line."""
    return {name: parameters[name] for name in names if parameters.get(name) not in (None, (), [])}


def build_dataset_config(base: Mapping[str, Any], parameters: Mapping[str, Any]) -> DatasetConfig:
    """Return the dataset config `base`, overridden by the command's data options."""
    from mixcount.config import DatasetConfig
    from mixcount.validation import validate_model

    return validate_model(
        DatasetConfig,
        {**base, **get_explicit_options(parameters["data"], DataOptions.model_fields)},
        "Data options",
    )


def split_fit_setting(text: str) -> tuple[str, str, Any]:
    """Return the name, option and value in NAME.OPTION=VALUE."""
    key, value = split_setting(text, FIT_SETTING)
    name, _, option = key.rpartition(".")
    if not name:
        raise MixcountError(f"--set takes {FIT_SETTING}, such as mfm.{text}.")
    return name, option, value


def split_setting(text: str, syntax: str) -> tuple[str, Any]:
    """Return the key and the YAML-parsed value in KEY=VALUE. `syntax` is shown in the error message."""
    from mixcount.yaml_text import YamlSyntaxError, parse_yaml

    key, equals, value = text.partition("=")
    if not (key and equals):
        raise MixcountError(f"--set takes {syntax}, not {text!r}.")
    try:
        return key, parse_yaml(value)
    except YamlSyntaxError:
        raise MixcountError(f"The value in --set {text} is not valid YAML: put it in quotes.") from None
