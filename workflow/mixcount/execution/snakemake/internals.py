"""Access to Snakemake's `workflow` object, for which there is no public interface.

No other module reads that object. This one is the reason that pyproject.toml bounds Snakemake's version.
"""

from pathlib import Path
from typing import Any

from mixcount.paths import ROOT

SHIPPED_RULES = ROOT / "workflow" / "rules"


class SnakemakeInternals:
    """A view of the running workflow. Create it while the Snakefile is parsed, when its module is current."""

    def __init__(self, workflow: Any) -> None:
        self._workflow, self._modifier = workflow, workflow.modifier
        self.is_module: bool = not workflow.modifier.is_main_snakefile()
        self.is_main_process: bool = workflow.is_main_process  # False inside a cluster job
        self.config_files = [Path(file) for file in workflow.configfiles]
        self.command_line_config_files = [Path(file) for file in workflow.overwrite_configfiles or ()]

    @property
    def is_dry_run(self) -> bool:
        return self._workflow.dryrun

    @property
    def max_parallel_jobs(self) -> int | None:
        resources = self._workflow.resource_settings
        return resources.nodes if self._workflow.non_local_exec else resources.cores

    @property
    def local_core_count(self) -> int | None:
        """The cores that the jobs share, or None if a cluster runs them."""
        return None if self._workflow.non_local_exec else self._workflow.resource_settings.cores

    def apply_prefix(self, directory: Path) -> Path:
        """Return the path of an output directory under the module's `prefix`."""
        return Path(self._modifier.modify_path(str(directory / "file"), "output")).parent

    def is_forced(self, *rule_names: str) -> bool:
        """Return whether `--forceall` is given, or `--forcerun` with one of mixcount's `rule_names`."""
        settings = self._workflow.dag_settings
        return settings.forceall or any(
            self._modifier.modify_rulename(name) in settings.forcerun for name in rule_names
        )

    def is_rule_output(self, file: str) -> bool:
        """Return whether any rule of the workflow produces `file`."""
        return any(rule.is_producer(file) for rule in self._workflow.rules)

    def disable_file_cache(self) -> None:
        """Make Snakemake see files that were written after it listed their directory."""
        self._workflow.iocache.deactivate()

    def disable_redundant_lock(self) -> None:
        """Act as `--nolock` if only the shipped rules have outputs. The caller holds the lock on the output directory.

        That lock ends with the process, whereas Snakemake's needs `--unlock` after a kill.
        """
        if all(
            Path(rule.snakefile).is_relative_to(SHIPPED_RULES) for rule in self._workflow.rules if rule.output
        ):
            self._workflow.persistence.lock = self._workflow.persistence.noop
