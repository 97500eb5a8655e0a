"""Temporary projects with minimal backends, and methods that run the real commands in them."""

import json
import os
import subprocess
import sys
import textwrap
import time
from contextlib import chdir
from pathlib import Path

import psutil
import yaml
from typer.testing import CliRunner

from mixcount.cli.application import app

CASES = Path(__file__).parent / "cases"
BIN_DIRECTORY = Path(sys.executable).parent
BACKEND_TEMPLATE = """\
from mixcount.interface import About, BaseOptions, RawFit
{top}
ABOUT = About(title="Tiny", counts="{counts}", {about})

class Options(BaseOptions):
    k: int = 2

def fit(data, options, run):
{body}
    return RawFit(k_scores={{k: -10.0 * abs(k - options.k) for k in range(1, 6)}})
"""


class Project:
    """A project directory. Each `run_` method asserts that the command exits with `code`."""

    def __init__(self, directory):
        self.directory = directory
        self.results = directory / "results"
        self.environment = {}

    def __truediv__(self, name):
        return self.directory / name

    def start_command(self, program, *arguments, **options):
        return subprocess.Popen(
            [BIN_DIRECTORY / program, *map(str, arguments)],
            cwd=self.directory,
            env=os.environ | self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )

    def run_command(self, program, *arguments, code=0):
        with self.start_command(program, *arguments) as process:
            stdout, stderr = process.communicate()
        assert process.returncode == code, stdout + stderr
        return subprocess.CompletedProcess(process.args, code, stdout, stderr)

    def run_mixcount(self, *arguments, code=0):
        return self.run_command("mixcount", *arguments, code=code)

    def run_in_process(self, *arguments, code=0):
        """Run a `mixcount` command in this process, which is faster, and return its stdout and stderr as one string."""
        with chdir(self.directory):
            result = CliRunner(env=self.environment).invoke(
                app, list(map(str, arguments)), catch_exceptions=False
            )
        assert result.exit_code == code, result.output
        return result.output

    def write_table(self, name, groups=(), shift=0):
        """Write a CSV file with the columns `site` and `value`, and 12 rows for each site in `groups`."""
        self._write_sites(name, dict.fromkeys(groups or ["one"], shift))

    def write_numbered_groups(self, name, group_count):
        """Write a table with the sites g0, g1, ..., in which the minimum value of each site is its number."""
        self._write_sites(name, {f"g{index}": index for index in range(group_count)})

    def _write_sites(self, name, minimum_by_site):
        rows = [
            f"{site},{minimum + 1.37 * index + index * index / 97}"
            for site, minimum in minimum_by_site.items()
            for index in range(12)
        ]
        (self / name).write_text("\n".join(["site,value", *rows]), encoding="utf-8")

    def run_snakemake(self, *arguments, code=0):
        return self.run_command("snakemake", *arguments, "--cores", 2, code=code)

    def write_backend(self, name, body="", top="", about="", counts="selected"):
        """Write a backend: `body` starts its `fit`, `top` is module-level code and `about` has arguments of `About`."""
        source = BACKEND_TEMPLATE.format(
            top=top, about=about, counts=counts, body=textwrap.indent(body, "    ")
        )
        (self / "backends").mkdir(exist_ok=True)
        (self / f"backends/{name}.py").write_text(source)

    def write_config(self, **keys):
        config = {"datasets": {"galaxy": {"path": "data/galaxy_data.csv"}}} | keys
        (self / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))

    def install_distribution(self, name, version):
        """Put the metadata of an empty distribution package on the commands' PYTHONPATH."""
        site = self / f"site-{version}"
        (site / f"{name}-{version}.dist-info").mkdir(parents=True)
        (site / f"{name}-{version}.dist-info/METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        self.prepend_python_path(site)

    def prepend_python_path(self, directory):
        current_path = (os.environ | self.environment).get("PYTHONPATH")
        self.environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(directory), current_path]))

    def load_datasets(self, out="results"):
        return json.loads((self / out / "summary.json").read_bytes())["datasets"]

    def load_fits(self):
        return self.load_datasets()["galaxy"]["fits"]

    def get_modification_times(self):
        """Return the mtime in nanoseconds of each fit, by label, and of the "report"."""
        files = {file.parent.name: file for file in self.results.glob("fits/*/*/record.json")}
        files["report"] = self.results / "report.html"
        return {name: file.stat().st_mtime_ns for name, file in files.items()}

    def list_rewritten_since(self, previous_times):
        """Return the keys of `get_modification_times` whose values differ from `previous_times`."""
        times = self.get_modification_times()
        return {name for name, time in times.items() if previous_times.get(name) != time}


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def create_project(directory):
    project = Project(directory)
    project.run_in_process("init")
    return project
