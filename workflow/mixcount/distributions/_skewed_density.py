"""The E-step of the normal-inverse-Gaussian of skewed.py: the integral over w, for rows without intervals.

Given e exact values, whitened to z, w has a density proportional to
w^(-order - 1) exp(-(chi / w + psi w) / 2), with order = (e + 1) / 2, chi = tail + z'z and psi = tail + skew'skew.
"""

import math

import numpy as np

from mixcount.distributions._gaussian import BLOCK_SIZE
from mixcount.distributions._whitening import compute_dot
from mixcount.numerics.elementary import log
from mixcount.numerics.jit import jit, jit_inline, jit_no_refcount

# The excess kurtosis is 3 / tail or more. The range runs from tails as heavy as any data show to a normal's.
MIN_TAIL = 0.25
MAX_TAIL = 1000.0


def _fit_bessel_polynomial(order: int) -> tuple[float, ...]:
    """Return a polynomial in 1 / sqrt(z) - 1 for K_order(z) e^z sqrt(2 z / pi), exact to 8 digits for z >= MIN_TAIL."""
    u = 1 + np.cos(np.pi * (np.arange(16) + 0.5) / 16)  # Chebyshev nodes, for z = 1 / u^2
    s = np.arange(-60, 61) / 10
    t = 2 * np.arcsinh(np.outer(u, s) / 2)  # so that z (cosh t - 1) = s^2 / 2, in K's integral over t
    integrand = np.exp(-(s**2) / 2) * np.cosh(order * t) / np.cosh(t / 2)
    return tuple(np.polyfit(u - 1, integrand.sum(axis=1) / 10 / math.sqrt(2 * math.pi), 15).tolist())


_K0_COEFFICIENTS = _fit_bessel_polynomial(0)
_K1_COEFFICIENTS = _fit_bessel_polynomial(1)


@jit_inline
def _evaluate_polynomial(c: tuple[float, ...], t: float) -> float:
    """Return the polynomial of degree 15 with coefficients `c`, highest first, at `t`, by Estrin's scheme."""
    s = t * t
    high = ((c[0] * t + c[1]) * s + (c[2] * t + c[3])) * s * s + ((c[4] * t + c[5]) * s + (c[6] * t + c[7]))
    low = ((c[8] * t + c[9]) * s + (c[10] * t + c[11])) * s * s + (
        (c[12] * t + c[13]) * s + (c[14] * t + c[15])
    )
    return high * (s * s) * (s * s) + low


@jit_no_refcount
def integrate_mixing(
    e: int,
    tail: float,
    psi: float,
    terms: np.ndarray,
    w_means: np.ndarray,
    inverse_w_means: np.ndarray,
    block: np.ndarray,
) -> None:
    """Integrate w out of rows with `e` exact values, by the Bessel function K of z = sqrt(chi psi).

    On entry `terms` is z'skew and `w_means` z'z, of the whitened values. On return `terms` is the log density
    without the normal's constant, `w_means` E[w] and `inverse_w_means` E[1/w].
    """
    order, z, bessel_lower, bessel_upper = (e + 1) / 2, block[0], block[1], block[2]
    constant = tail + math.log(tail) / 2 + order * math.log(psi)
    for start in range(0, len(terms), BLOCK_SIZE):
        term, square, reciprocal = terms[start:], w_means[start:], inverse_w_means[start:]
        count = min(BLOCK_SIZE, len(term))
        for b in range(count):
            z[b] = math.sqrt((tail + square[b]) * psi)
            reciprocal[b], bessel_lower[b], bessel_upper[b] = 1 / z[b], 1.0, 1.0
        for b in range(count if e % 2 else 0):
            t = math.sqrt(reciprocal[b]) - 1
            bessel_lower[b] = _evaluate_polynomial(_K0_COEFFICIENTS, t)
            bessel_upper[b] = _evaluate_polynomial(_K1_COEFFICIENTS, t)
        for twice_order in range(1 + e % 2, e, 2):
            for b in range(count):
                bessel_lower[b], bessel_upper[b] = (
                    bessel_upper[b],
                    bessel_lower[b] + twice_order * reciprocal[b] * bessel_upper[b],
                )
        for b in range(count):
            term[b] += constant - z[b] + log(bessel_upper[b]) - (order + 0.5) * log(z[b])
        for b in range(count):
            ratio = bessel_lower[b] / bessel_upper[b]
            square[b] = z[b] / psi * ratio
            reciprocal[b] = psi * reciprocal[b] * (ratio + 2 * order * reciprocal[b])


@jit
def integrate_exact_rows(
    parameters: np.ndarray, log_densities: np.ndarray, forms: np.ndarray, whitenings: np.ndarray
) -> np.ndarray:
    """Complete the `log_densities` (K, m) of `compute_normal_terms`, and return E[w] and E[1/w] (2, K, m)."""
    d, moments, block = whitenings.shape[1], np.empty(forms.shape), np.empty((3, BLOCK_SIZE))
    for k in range(len(parameters)):
        tail = math.exp(parameters[k, d * (d + 2)])
        tail = psi = tail if tail > 0.99 * MIN_TAIL else math.nan
        for j in range(d):
            psi += compute_dot(whitenings[k, j], parameters[k, d * (d + 1) :], j + 1) ** 2
        for i in range(forms.shape[2]):
            moments[0, k, i] = forms[0, k, i]
        integrate_mixing(d, tail, psi, log_densities[k], moments[0, k], moments[1, k], block)
    return moments
