"""Build a `Config` from the `config` dictionary that Snakemake passes to a Snakefile."""

from pathlib import Path
from typing import Any

from mixcount.config import SECTION_KEY, Config, get_default_config_file, parse_config, read_yaml
from mixcount.errors import MixcountError
from mixcount.execution.snakemake.internals import SnakemakeInternals

LAUNCHED_FROM = "launched_from"  # the key that marks a config written by `launch_snakemake`


def resolve_snakemake_config(internals: SnakemakeInternals, snakemake_values: dict[str, Any]) -> Config:
    """Return the validated config.

    A `--configfile` replaces the default config file, and so does a `configfile:` or a module's config that lists
    datasets. Any other values are merged into the default file's.
    """
    from snakemake.utils import update_config

    values = {key: value for key, value in snakemake_values.items() if key != LAUNCHED_FROM}
    if LAUNCHED_FROM not in snakemake_values:
        for file in internals.config_files:
            values |= _reparse_values(values, file)
    if internals.command_line_config_files and not internals.is_module:
        config = parse_config(values, internals.command_line_config_files[-1])
    elif (internals.config_files or internals.is_module) and {"datasets", SECTION_KEY} & set(values):
        config = parse_config(values, Path("the config"))  # paths are relative to the working directory
    else:
        defaults = read_yaml(get_default_config_file())
        update_config(defaults, values)
        config = parse_config(defaults, get_default_config_file())
    if set("{}") & set(str(config.out)):
        raise MixcountError(f"Snakemake would read the braces in {config.out} as wildcards: change `out`.")
    return config


def _reparse_values(values: dict[str, Any], file: Path) -> dict[str, Any]:
    """Return the items of `values` that came from `file` or a top-level section of it, as `read_yaml` parses them.

    Snakemake's YAML 1.1 parser turns names such as NO and 010 into booleans and numbers, and ignores a repeated key.
    """
    from snakemake.common.configfile import load_configfile

    if file.suffix == ".json":
        return {}
    document = read_yaml(file)
    if "__use_yte__" in document:  # a template, which only Snakemake can expand
        return {}
    snakemake_document = load_configfile(file)
    section_pairs = [(document, snakemake_document)]
    section_pairs += [(document[name], snakemake_document.get(name)) for name in document]
    return {
        key: section[key]
        for section, snakemake_section in section_pairs
        if isinstance(section, dict) and isinstance(snakemake_section, dict)
        for key, value in values.items()
        if key in section and snakemake_section.get(key) == value
    }
