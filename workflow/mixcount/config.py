"""The config file: which datasets to fit with which backends."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, field_validator

from mixcount.backends.discovery import discover_backends, get_backend_file
from mixcount.errors import MixcountError
from mixcount.interface.declaration import StrictModel
from mixcount.io.input_paths import InputPaths, resolve_paths
from mixcount.io.options import DataOptions
from mixcount.paths import ROOT
from mixcount.validation import validate_model

SECTION_KEY = "mixcount"  # the key of mixcount's section in a larger config
# The difflib ratio from which an unknown key counts as a misspelling. `output` and `data` stay below it.
MISSPELLING_SIMILARITY = 0.75
# YAML parses a key without a value as null.
NullAsEmpty = BeforeValidator(lambda value: {} if value is None else value)
Name = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class DatasetConfig(DataOptions):
    """A file, or a list of files to stack, and how to read it."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    path: InputPaths

    @field_validator("path", mode="before")
    @classmethod
    def _check_paths(cls, value: Any) -> Any:
        """Return `value`, or raise one error in place of one for each member of the union."""
        paths = value if isinstance(value, list) else [value]
        if not paths or not all(isinstance(path, str | Path) for path in paths):
            raise ValueError(f"expected a file or a list of files, not {value!r}")
        return value

    @property
    def options(self) -> DataOptions:
        """The options for reading the file."""
        return DataOptions(**self.model_dump(exclude={"path"}, exclude_defaults=True))


class FitConfig(StrictModel):
    """A backend with its options."""

    backend: str = ""  # the label, if not given
    options: Annotated[dict[str, JsonValue], NullAsEmpty] = Field(default={})
    timeout: Seconds | None = None


class StudyConfig(StrictModel):
    """The samples that `mixcount study` scores, and the methods that it runs."""

    families: list[str] | None = Field(default=None, min_length=1)
    labelled: Path | None = None  # a directory of CSV files with the true group in the column `class`
    distribution: str = "auto"
    replicates: int = Field(default=25, ge=1)  # samples of each family
    methods: list[str] | None = Field(default=None, min_length=1)  # backends and peers
    options: Annotated[dict[str, dict[str, JsonValue]], NullAsEmpty] = Field(default={})  # by method
    timeout: Seconds = 300  # for one sample


class Config(StrictModel):
    """The settings of a run."""

    seed: int = Field(default=1, ge=0)
    out: Path = Path("results")
    timeout: Seconds = 3600
    datasets: Annotated[dict[Name, DatasetConfig], NullAsEmpty] = Field(default={})
    fits: Annotated[dict[Name, Annotated[FitConfig, NullAsEmpty]], NullAsEmpty] = Field(default={})
    backends: list[str] | None = Field(default=None, min_length=1)  # only these backends or labels
    study: Annotated[StudyConfig, NullAsEmpty] = StudyConfig()

    def resolve_fits(self) -> dict[str, FitConfig]:
        """Return the fits by label: those under `fits`, then each other backend with its default options."""
        fits = {
            label: fit.model_copy(update={"backend": fit.backend or label})
            for label, fit in self.fits.items()
        }
        configured_names = {fit.backend for fit in fits.values()} | set(fits)
        fits |= {
            name: FitConfig(backend=name) for name in discover_backends() if name not in configured_names
        }
        for name in [*(fit.backend for fit in fits.values()), *(set(self.backends or ()) - set(fits))]:
            get_backend_file(name)  # raises for an unknown backend
        return {
            label: fit.model_copy(update={"timeout": fit.timeout or self.timeout})
            for label, fit in fits.items()
            if self.backends is None or {label, fit.backend} & set(self.backends)
        }

    def with_option(self, name: str, option: str, value: JsonValue) -> Config:
        """Return a copy with `option` set on the fit labelled `name`, or else on each fit of backend `name`."""
        fits = self.resolve_fits()
        labels = [name] if name in fits else [label for label, fit in fits.items() if fit.backend == name]
        if not labels:
            raise MixcountError(
                f"There is no fit {name!r} to set {option} on; choose from {', '.join(fits)}."
            )
        for label in labels:
            fields = fits[label].model_dump() | {"options": fits[label].options | {option: value}}
            fits[label] = validate_model(FitConfig, fields, label)
        return self.model_copy(update={"fits": self.fits | {label: fits[label] for label in labels}})

    def is_requested(self, label: str) -> bool:
        """Return whether the config names `label`, one of `resolve_fits`, as opposed to including it by default."""
        return self.backends is not None or label in self.fits


# The keys whose values are names, which are parsed as strings even if they look like numbers.
STRING_KEYS = {"path", "out", "backend", "backends", "methods"} | {
    key for key, field in DataOptions.model_fields.items() if str in get_args(field.annotation)
}


def get_default_config_file() -> Path:
    """Return the working directory's config.yaml if it exists, and otherwise the shipped galaxy comparison's."""
    return Path("config.yaml") if Path("config.yaml").exists() else ROOT / "config.yaml"


def read_yaml(file: Path) -> dict[str, Any]:
    """Return the mapping in the YAML `file`, without validating its keys."""
    from mixcount.yaml_text import YamlSyntaxError, parse_yaml  # a run on a file needs no config

    try:
        values = parse_yaml(file.read_bytes(), STRING_KEYS)
    except OSError as error:
        raise MixcountError(f"Cannot read {file}: {error.strerror}.") from None
    except YamlSyntaxError as error:
        raise MixcountError(f"{file} is not valid YAML: {error}") from None
    if not isinstance(values, dict):
        raise MixcountError(
            f"{file} must contain keys such as `datasets:`; `mixcount init` writes an example."
        )
    return values


def _select_mixcount_keys(values: Mapping[str, Any]) -> Any:
    """Return `values` without the keys of the user's rules. A misspelt or misplaced key stays, to fail validation."""
    if SECTION_KEY in values:
        return values[SECTION_KEY]
    missing_keys = [key for key in Config.model_fields if key not in values]
    return {
        key: value
        for key, value in values.items()
        if key in Config.model_fields
        or key in DatasetConfig.model_fields
        or difflib.get_close_matches(str(key).lower(), missing_keys, cutoff=MISSPELLING_SIMILARITY)
    }


def parse_config(values: Mapping[str, Any], file: Path) -> Config:
    """Return the validated `values` of `file`, with data paths resolved against the file's directory."""
    config = validate_model(Config, _select_mixcount_keys(values), str(file))
    directory = file.absolute().parent
    datasets = {
        name: dataset.model_copy(
            update={
                "path": resolve_paths(dataset.path, directory),
                "calibration": dataset.calibration and resolve_paths(dataset.calibration, directory),
            }
        )
        for name, dataset in config.datasets.items()
    }
    labelled = config.study.labelled and directory / config.study.labelled.expanduser()
    study = config.study.model_copy(update={"labelled": labelled})
    return config.model_copy(update={"datasets": datasets, "study": study})


def get_configured_output_directory() -> Path:
    """Return `out` of the default config file, without validating its other keys."""
    return Path(dict(_select_mixcount_keys(read_yaml(get_default_config_file()))).get("out", Config().out))


def load_config(file: Path) -> Config:
    """Return the validated config in `file`."""
    return parse_config(read_yaml(file), file)
