"""Colors of groups and of fits, from separate colorblind-safe palettes."""

import colorsys
from collections.abc import Iterable
from zlib import crc32

TEXT_COLOR = "#1c2127"
MUTED_COLOR = "#5b6570"
WARNING_COLOR = "#a11d1d"
GRAY = "#9aa3ad"
LIGHT_GRAY = "#d5d9de"
WHITE = "#ffffff"
# Okabe and Ito's palette, followed by lighter colors from Paul Tol's.
GROUP_PALETTE = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9"),
    *("#BBCC33", "#9970AB", "#FFAABB", "#44BB99"),
)
# The runner-up has different groups, which must not be confused with the reported ones.
RUNNER_UP_PALETTE = ("#39434e", "#b09a7a", "#8494b8", "#6f4a3c", "#8aa58c", "#6d5a86")
# Fits have dark colors, so that they are not confused with groups.
BUILTIN_FIT_COLORS = {
    "em": "#39434e",
    "dp_gibbs": "#332288",
    "pymc_dp": "#6677AA",
    "mfm": "#117733",
    "rjmcmc": "#882255",
    "mclust": "#994411",
    "mclust_stock": "#997700",
}
CUSTOM_FIT_PALETTE = ("#004488", "#BB5566", "#666633", "#225555", "#AA4499", "#663333", "#999933", "#777777")
# Paul Tol's "sunset" scheme, which diverges from blue to red, for the response levels of an item.
LEVEL_PALETTE = (
    *("#364B9A", "#4A7BB7", "#6EA6CD", "#98CAE1", "#C2E4EF", "#EAECCC"),
    *("#FEDA8B", "#FDB366", "#F67E4B", "#DD3D2D", "#A50026"),
)
GOLDEN_ANGLE = 0.382  # as a fraction of the hue circle
MIN_LUMA_FOR_DARK_TEXT = 145  # out of 255


def get_group_color(group: int) -> str:
    """Return the hex color of `group`: gray for 0 (outliers), and golden-angle hues beyond the palette."""
    if group <= len(GROUP_PALETTE):
        return (MUTED_COLOR, *GROUP_PALETTE)[group]
    rgb = colorsys.hls_to_rgb(GOLDEN_ANGLE * group % 1, 0.45, 0.5)
    return "#" + bytes(round(255 * channel) for channel in rgb).hex()


def get_runner_up_color(group: int) -> str:
    """Return the hex color of `group` in the runner-up mixture: gray for 0 (outliers)."""
    return RUNNER_UP_PALETTE[(group - 1) % len(RUNNER_UP_PALETTE)] if group else MUTED_COLOR


def list_level_colors(level_count: int) -> list[str]:
    """Return a hex color for each level of an item, evenly spaced in `LEVEL_PALETTE` or, with more, cycling in it."""
    size = len(LEVEL_PALETTE)
    if level_count > size:
        return [LEVEL_PALETTE[4 * level % size] for level in range(level_count)]
    return [
        LEVEL_PALETTE[round(level * (size - 1) / max(level_count - 1, 1))] for level in range(level_count)
    ]


def choose_text_color(background: str) -> str:
    """Return the dark text color or white, according to the luma of the hex color `background`."""
    red, green, blue = bytes.fromhex(background[1:])
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    return TEXT_COLOR if luma > MIN_LUMA_FOR_DARK_TEXT else WHITE


def assign_fit_colors(labels: Iterable[str]) -> dict[str, str]:
    """Return a color for each label. It derives from the label's hash, so appending a label changes no other color."""
    colors: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        offset = crc32(label.encode()) % len(CUSTOM_FIT_PALETTE)
        candidates = CUSTOM_FIT_PALETTE[offset:] + CUSTOM_FIT_PALETTE[:offset]
        unused = [color for color in candidates if color not in colors.values()]
        colors[label] = BUILTIN_FIT_COLORS.get(label) or (unused or candidates)[0]
    return colors
