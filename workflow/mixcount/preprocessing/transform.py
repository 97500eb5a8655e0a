"""The increasing function of a column on which it is modeled: the identity, a logarithm or an arcsinh."""

from dataclasses import dataclass

import numpy as np

from mixcount.preprocessing.dataset import Dataset

# A nearly empty component can be so wide that its moments overflow, which JSON cannot represent.
_MAX_LOG_VARIANCE = 100.0
_MAX_LOG_MEAN = 250.0


@dataclass(frozen=True, kw_only=True)
class Transform:
    """t = x unless `log`. Otherwise, with u = x - origin:

    t = arcsinh(u / cofactor)    if cofactor > 0
    t = -log(-u)                 if `mirrored`
    t = log(u)                   otherwise
    """

    log: bool = False
    origin: float = 0.0
    cofactor: float = 0.0
    mirrored: bool = False
    parameter_count: int = 0  # how many of `origin` and `cofactor` were estimated from the data

    @property
    def name(self) -> str:
        """One of "raw", "log", "shifted-log" (which may be mirrored) and "arcsinh"."""
        if not self.log:
            return "raw"
        if self.cofactor:
            return "arcsinh"
        return "shifted-log" if self.origin or self.mirrored else "log"

    @property
    def _sign(self) -> float:
        return -1.0 if self.mirrored else 1.0

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Return t(x), which is infinite at and beyond the origin of a logarithm."""
        if not self.log:
            return x
        if self.cofactor:
            return np.arcsinh((x - self.origin) / self.cofactor)
        with np.errstate(divide="ignore"):
            return self._sign * np.log(np.maximum(self._sign * (x - self.origin), 0.0))

    def invert(self, t: np.ndarray) -> np.ndarray:
        """Return the x at which the transform is `t`."""
        if not self.log:
            return t
        if self.cofactor:
            return self.origin + self.cofactor * np.sinh(t)
        return self.origin + self._sign * np.exp(self._sign * t)

    def differentiate(self, x: np.ndarray) -> np.ndarray:
        """Return dt / dx."""
        if not self.log:
            return np.ones_like(x)
        if self.cofactor:
            return 1 / np.hypot(x - self.origin, self.cofactor)
        return 1 / np.maximum(self._sign * (x - self.origin), 1e-300)

    def invert_moments(self, means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and variance of x where t is normal: log-normal, or Johnson's (1949) S_U for arcsinh."""
        if not self.log:
            return means, variances
        variances = np.minimum(variances, _MAX_LOG_VARIANCE)
        if self.cofactor:
            means = means.clip(-_MAX_LOG_MEAN / 2, _MAX_LOG_MEAN / 2)
            return (
                self.origin + self.cofactor * np.exp(variances / 2) * np.sinh(means),
                self.cofactor**2 / 2 * np.expm1(variances) * (np.exp(variances) * np.cosh(2 * means) + 1),
            )
        distances = np.exp(np.minimum(self._sign * means + variances / 2, _MAX_LOG_MEAN))
        return self.origin + self._sign * distances, distances**2 * np.expm1(variances)


IDENTITY = Transform()


def get_requested_transform(dataset: Dataset, column: int) -> Transform:
    """Return the transform that `--transform` gives a column: the identity if there is none."""
    return Transform(
        log=bool(dataset.transform), cofactor=dataset.cofactors[column] if dataset.cofactors else 0.0
    )
