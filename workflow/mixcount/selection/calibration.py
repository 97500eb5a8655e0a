"""The fitted model that turns the features of a dataset's candidates into probabilities.

    z = (features - center) / scale, limited to +-5
    score = linear . z + output . max(0, hidden z + bias)
    P(candidate) = exp(score) / the sum of exp(score) over the dataset's candidates

It is stored as tab-separated text with a line for each feature, which contains its column of each array.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from mixcount.errors import MixcountError

SHIPPED_MODEL = Path(__file__).with_name("calibration.tsv")
MAX_STANDARD_SCORE = 5.0
# That the labels have one more class than the columns show. The simulations never do, but real datasets often.
HIDDEN_CLASS_PROBABILITY = 0.02
_HEADER = ("feature", "center", "scale", "linear", "hidden...")


@dataclass(frozen=True)
class CalibrationModel:
    """A conditional logit model with one hidden layer, of F features and H hidden units."""

    feature_names: tuple[str, ...]
    center: np.ndarray  # (F,)
    scale: np.ndarray  # (F,)
    linear: np.ndarray  # (F,)
    hidden: np.ndarray  # (F, H)
    bias: np.ndarray  # (H,)
    output: np.ndarray  # (H,)

    def standardize_features(self, features: dict[str, np.ndarray]) -> np.ndarray:
        """Return z (C, F) for `features` (C,) by name. It is 0 where a feature is NaN, and so does not apply."""
        table = np.array([features[name] for name in self.feature_names], float).T
        return np.nan_to_num((table - self.center) / self.scale).clip(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)

    def compute_probabilities(self, features: dict[str, np.ndarray]) -> np.ndarray:
        """Return the probabilities (C,) of one dataset's candidates, from their `features` (C,) by name."""
        if unknown := [name for name in self.feature_names if name not in features]:
            raise MixcountError(
                f"the calibration file has the unknown feature {unknown[0]!r}; make it again with `mixcount calibrate`."
            )
        z = self.standardize_features(features)
        scores = z @ self.linear + np.maximum(z @ self.hidden + self.bias, 0) @ self.output
        odds = np.exp(scores - scores.max())
        return odds / odds.sum()

    def to_text(self) -> str:
        """Return the contents of the model's file."""
        table = np.column_stack([self.center, self.scale, self.linear, self.hidden])
        lines = [*zip(self.feature_names, table, strict=True)]
        lines += [
            (name, np.append([0, 1, 0], row)) for name, row in (("bias", self.bias), ("output", self.output))
        ]
        rows = [_HEADER, *((name, *(f"{value + 0.0:.4g}" for value in row)) for name, row in lines)]
        return "".join("\t".join(row) + "\n" for row in rows)


def compute_k_probabilities(k_values: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return P(K) for K = 0 to the largest of the candidates' `k_values` (C,), from their `probabilities` (C,).

    `HIDDEN_CLASS_PROBABILITY` of each K's sum moves to K + 1, if that has a candidate.
    """
    sums, has_candidate = np.bincount(k_values, probabilities), np.bincount(k_values) > 0
    moved = HIDDEN_CLASS_PROBABILITY * sums[:-1] * has_candidate[1:]
    return sums - np.append(moved, 0) + np.append(0, moved)


@cache
def load_calibration(text: str | None = None) -> CalibrationModel:
    """Return the model in `text`, or the shipped one."""
    text = SHIPPED_MODEL.read_text(encoding="utf-8") if text is None else text
    header, *lines = [line.split("\t") for line in text.splitlines() or [""]]
    try:
        names, table = [line[0] for line in lines], np.array([line[1:] for line in lines], float)
    except ValueError:
        names, table = [], np.empty(0)
    if tuple(header) != _HEADER or names[-2:] != ["bias", "output"] or not np.isfinite(table).all():
        raise MixcountError("the calibration file is damaged, or was not written by `mixcount calibrate`.")
    center, scale, linear = table[:-2, :3].T
    return CalibrationModel(tuple(names[:-2]), center, scale, linear, table[:-2, 3:], *table[-2:, 3:])
