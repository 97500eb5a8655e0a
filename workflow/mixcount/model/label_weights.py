"""Mixing proportions that are masked by the known groups of some rows."""

import numpy as np

from mixcount.model.weight_models import LevelWeights


class LabelWeights(LevelWeights):
    """A stratum for each label, whose rows belong to its component, and free proportions for the unlabeled rows.

    Labeled rows do not inform those proportions, since controls and reference samples are not drawn from the mixture.
    `stratum_labels` (S,) is each stratum's component, or -1 for the unlabeled rows.
    """

    def __init__(self, strata: np.ndarray, stratum_labels: np.ndarray) -> None:
        super().__init__(strata)
        self._labels = stratum_labels[:, None]

    def initialize(self, proportions: np.ndarray) -> np.ndarray:
        """Return `proportions` for the unlabeled rows."""
        return self._apply_mask(super().initialize(proportions))

    def m_step(self, counts: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """Return the unlabeled rows' counts divided by their sum."""
        return self._apply_mask(super().m_step(counts, parameters))

    def _apply_mask(self, proportions: np.ndarray) -> np.ndarray:
        return np.where(self._labels < 0, proportions, self._labels == np.arange(proportions.shape[1]))
