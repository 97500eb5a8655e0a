"""`StrictCommand` rejects a repeated single-value option."""

import pytest
from typer.core import TyperOption
from typer.main import get_command
from typer.testing import CliRunner

from mixcount.cli.application import app

COMMANDS = get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_each_single_value_option_is_rejected_when_repeated(name):
    for option in COMMANDS[name].params:
        if isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
            flag = option.opts[0]
            result = CliRunner().invoke(app, [name, flag, "1", f"{flag}=2"])
            assert result.exit_code == 2 and f"{flag} takes one value, but was given 2 times" in result.output


def test_repeatable_options_and_flags_are_accepted():
    arguments = ["a.csv", "--column", "x", "--column", "y", "--each-column", "--each-column"]
    assert list(COMMANDS["run"].make_context("run", arguments).params["column"]) == ["x", "y"]
