"""The colors and labels of groups in figures."""

from collections.abc import Callable
from string import ascii_uppercase
from typing import NamedTuple

from mixcount.report.colors import get_group_color, get_runner_up_color


class GroupStyle(NamedTuple):
    """The color and the label of a group, as functions of its number."""

    get_color: Callable[[int], str]
    get_label: Callable[[int], str]

    def list_legend_entries(self, k: int) -> list[tuple[str, str]]:
        """Return the (label, color) of each of `k` groups, or no entries for a single group."""
        if k <= 1:
            return []
        return [(f"group {self.get_label(group)}", self.get_color(group)) for group in range(1, k + 1)]


PRIMARY_STYLE = GroupStyle(get_group_color, str)
RUNNER_UP_STYLE = GroupStyle(get_runner_up_color, lambda group: ascii_uppercase[(group - 1) % 26])
