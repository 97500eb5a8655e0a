"""The study's intervals, paired comparisons and figure."""

import pandas as pd
import pytest

from mixcount.study.accuracy import compare_paired, compare_with_best_other, estimate_rate
from mixcount.study.figure import plot_accuracy
from plotted_mixtures import list_texts


def make_scores(correct_counts, sample_count=20):
    """Return scores in which each method is right on its first samples, and the verdict is based on em."""
    return pd.DataFrame(
        {"method": method, "replicate": index, "true_k": 2, "k": 2 if index < count else None}
        | {"basis": "em" if method == "verdict" else None}
        for method, count in correct_counts.items()
        for index in range(sample_count)
    )


# The examples of Newcombe (1998), Statistics in Medicine 17, 857-872.
@pytest.mark.parametrize(("count", "total", "expected"), [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611))])
def test_wilson_interval_matches_published_values(count, total, expected):
    rate = estimate_rate(pd.Series(range(total)) < count)
    assert rate == pytest.approx((count / total, *expected), abs=1e-4)


def test_paired_test_counts_only_discordant_samples():
    first = pd.Series([True] * 9 + [False] + [True] * 90)
    comparison = compare_paired(first, pd.Series([False] * 9 + [True] * 91))
    assert (comparison.win_count, comparison.loss_count) == (9, 1)
    assert comparison.p_value == pytest.approx(2 * 11 / 1024)
    assert comparison.difference == pytest.approx((0.08, 0.0165, 0.1403), abs=1e-4)
    assert compare_paired(first, first).p_value == 1


def test_best_other_method_excludes_the_verdict_and_its_basis():
    comparisons = compare_with_best_other(make_scores({"verdict": 18, "em": 18, "mfm": 15, "mclust": 9}))
    others = {method: comparison.other for method, comparison in comparisons.items()}
    assert others == {"verdict": "mfm", "em": "mfm", "mfm": "em", "mclust": "em"}
    assert compare_with_best_other(make_scores({"verdict": 18, "em": 18})) == {}


def test_figure_has_a_panel_for_each_family_and_marks_methods_that_did_not_run():
    figure = plot_accuracy(
        {"separated": make_scores({"em": 18, "mclust": 9}), "counts": make_scores({"em": 4})}
    )
    texts = list_texts(figure)
    assert {"separated (n = 20)", "counts (n = 20)"} <= set(texts) and texts.count("not run") == 1
