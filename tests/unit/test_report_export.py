"""The export of figures as PDF and PNG."""

import io
import re

import matplotlib
import numpy as np
import pytest
from matplotlib.image import imread

from mixcount.report.colors import get_group_color
from mixcount.report.figures.export import DPI, export_panels
from mixcount.report.figures.figure import PANEL_WIDTH
from mixcount.report.figures.histogram import plot_histogram
from plotted_mixtures import (
    TWO_NORMALS,
    simulate_mixture,
)


def test_export_is_one_journal_column_wide_and_ignores_rc_params():
    panels = plot_histogram(simulate_mixture(TWO_NORMALS)).panels
    files = export_panels(panels, {"pdf": "mixcount", "png": "mixcount"})
    image = imread(io.BytesIO(files["png"]))
    assert image.shape[1] == pytest.approx(PANEL_WIDTH / 72 * DPI, abs=1)
    # The first group's curve is to the left of the second's, as in the SVG.
    pixels = (image[..., :3] * 255).round()
    pixel_columns = [
        np.nonzero((pixels == list(bytes.fromhex(get_group_color(group)[1:]))).all(axis=2))[1]
        for group in (1, 2)
    ]
    assert 0 < np.median(pixel_columns[0]) < image.shape[1] / 2 < np.median(pixel_columns[1])
    assert re.search(rb"/MediaBox \[ 0 0 250 ", files["pdf"])
    assert b"/FontFile2" in files["pdf"] and b"/Type3" not in files["pdf"]
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "savefig.bbox": "tight"}):
        assert export_panels(panels, {"pdf": "mixcount"})["pdf"] == files["pdf"]
        assert matplotlib.rcParams["font.size"] == 30
