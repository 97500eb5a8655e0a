"""The log likelihood of a normal mixture, as one PyTensor operation that also returns its gradient.

`pm.Mixture` computes the same value, but with several passes of scalar exp over the matrix of rows by components.
A component's log weight plus log density is linear in the features 1, y and y y', so here that matrix is a small
matrix product, and it is exponentiated once with vector instructions.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch import numba_funcify

from mixcount.numerics.elementary import exp
from mixcount.numerics.jit import jit, jit_uncached

_MIN_LOG_RESPONSIBILITY = -50.0  # below rounding error in every sum; the bound avoids slow subnormal products


def compute_value_and_gradient(
    features: np.ndarray, coefficients: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return sum_i log sum_k exp(coefficients[:, k] . features[:, i]) and its gradient (p, T) in the coefficients.

    `features` has shape (p, n) and `coefficients` has shape (p, T).
    """
    (p, n), stick_count = features.shape, coefficients.shape[1]
    features = np.ascontiguousarray(features)
    terms, row_maxima, row_sums = np.zeros((stick_count, n)), np.full(n, -np.inf), np.zeros(n)
    for k in range(stick_count):
        for j in range(p):
            coefficient = coefficients[j, k]
            for i in range(n):
                terms[k, i] += coefficient * features[j, i]
        for i in range(n):
            row_maxima[i] = max(row_maxima[i], terms[k, i])
    for k in range(stick_count):
        for i in range(n):
            terms[k, i] = exp(max(terms[k, i] - row_maxima[i], _MIN_LOG_RESPONSIBILITY))
            row_sums[i] += terms[k, i]
    gradient = np.empty((p, stick_count))
    for j in range(p):
        scaled_feature = features[j] / row_sums
        for k in range(stick_count):
            derivative = 0.0
            for i in range(n):
                derivative += terms[k, i] * scaled_feature[i]
            gradient[j, k] = derivative
    return np.array((row_maxima + np.log(row_sums)).sum()), gradient


class MixtureLikelihood(Op):
    """Maps (features, coefficients) to the log likelihood and its gradient in the coefficients."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [pt.dscalar(), pt.dmatrix()])

    def perform(self, node: Apply, inputs: Any, output_storage: Any) -> None:
        output_storage[0][0], output_storage[1][0] = jit(compute_value_and_gradient)(*inputs)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [grad_not_implemented(self, 0, inputs[0]), cotangents[0] * outputs[1]]

    L_op: Any = pullback  # its name in PyTensor 2


numba_funcify.register(MixtureLikelihood, lambda op, **kwargs: jit_uncached(compute_value_and_gradient))
