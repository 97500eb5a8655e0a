"""The commands of docs/paper.md produce the files and the text that it quotes."""

import html
import re
import shlex
import shutil
from pathlib import Path

import numpy as np

from projects import Project

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/paper.md").read_text("utf-8")
NUMBER_PATTERN = r"\d+(?:\.\d+)?"


def assert_quoted(quote, text):
    """Assert that `text` contains `quote`, with numbers within 4%, since interval bounds vary by platform."""
    parts = re.split(NUMBER_PATTERN, " ".join(quote.split()))
    match = re.search(f"({NUMBER_PATTERN})".join(map(re.escape, parts)), " ".join(text.split()))
    assert match, f"{quote}\nis not in\n{text}"
    np.testing.assert_allclose(
        np.array(match.groups(), float), np.array(re.findall(NUMBER_PATTERN, quote), float), rtol=0.04
    )


def test_the_commands_give_the_figure_the_table_and_the_sentence(tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    commands = re.findall(r"^    mixcount (.*)", PAGE, flags=re.M)
    default_output, three_group_output, bivariate_output, predict_output = (
        Project(tmp_path).run_in_process(*shlex.split(command)) for command in commands
    )

    files = re.findall(r"`(results/.*?)`", PAGE)
    assert len(files) == 8 and all((tmp_path / file).stat().st_size for file in files)
    assert_quoted(re.search(r"    Group .*?intervals\.", PAGE, flags=re.S)[0], default_output)
    report = html.unescape((tmp_path / "results/report.html").read_text("utf-8"))
    assert_quoted(
        " ".join(re.findall(r"^> ?(.*)", PAGE, flags=re.M)),
        re.sub("<.*?>", " ", re.search('"paper">(.*?)</div>', report)[1]),
    )
    generated_figure, documented_figure = (
        directory / "faithful-groups.svg" for directory in (tmp_path / "results/figures", ROOT / "docs")
    )
    assert_quoted(
        *(re.sub("<.*?>", " ", file.read_text("utf-8")) for file in (documented_figure, generated_figure))
    )

    assert "describe 3 groups" in three_group_output and "eruptions (mean)" in bivariate_output
    assert predict_output.startswith("row,p_1,p_2,group,unusual") and len(predict_output.splitlines()) == 273
