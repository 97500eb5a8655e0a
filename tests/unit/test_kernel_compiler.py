"""Kernels are compiled as whole programs, and receive records by reference."""

import gc
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest

from mixcount.numerics import cache
from mixcount.numerics.jit import jit, jit_inline, jit_no_refcount
from mixcount.numerics.records import pass_by_reference


class Scale(NamedTuple):
    factor: float
    is_applied: bool


@pass_by_reference
class ScaledValues(NamedTuple):
    values: np.ndarray
    scale: Scale


@jit_no_refcount
def multiply_values(values, factor):
    for i in range(len(values)):
        values[i] *= factor


@jit_inline
def apply_scale(values, scale):
    if scale.is_applied:
        multiply_values(values, scale.factor)


def scale_record(record):
    apply_scale(record.values, record.scale)
    return record.values


@pytest.fixture(autouse=True)
def isolate_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(cache.platformdirs, "user_cache_path", lambda name: tmp_path)


def test_a_record_is_read_on_every_call_and_its_arrays_are_released():
    kernel, values = jit(scale_record), np.ones(3)
    kernel(ScaledValues(values, Scale(2.0, True)))
    reference_count = sys.getrefcount(values)
    kernel(ScaledValues(values, Scale(5.0, False)))
    assert kernel(ScaledValues(values, Scale(3.0, True))).tolist() == [6.0] * 3
    assert sys.getrefcount(values) == reference_count


def test_only_the_kernel_gets_machine_code():
    kernel = jit(scale_record)
    kernel(ScaledValues(np.ones(3), Scale(2.0, True)))
    for function, expected in [(kernel, True), (multiply_values, False)]:
        compilation = next(iter(function.overloads.values()))
        assert compilation.codegen._engine.is_symbol_defined(compilation.fndesc.llvm_func_name) == expected


def test_literal_arguments_share_one_compilation():
    add_values = jit_inline(lambda x, y: x + y)
    assert jit(lambda x: add_values(x, 1) * add_values(x, 2))(3) == 20
    assert len(add_values.overloads) == 1


def test_a_loop_over_an_allocated_length_is_vectorized():
    @jit
    def sum_columns(matrix):
        row_count, column_count = matrix.shape
        sums = np.zeros(column_count)
        for i in range(row_count):
            for j in range(column_count):
                sums[j] += matrix[i, j]
        return sums

    assert sum_columns(np.ones((2, 3))).tolist() == [2.0] * 3
    assert " x double>" in sum_columns.inspect_llvm(sum_columns.signatures[0])


def test_a_callee_can_print(capsys):
    print_value = jit_inline(lambda x: print(x))
    jit(lambda x: print_value(x))(7)
    assert capsys.readouterr().out == "7\n"


def test_other_numba_code_is_unaffected_and_can_call_a_callee():
    with pytest.raises(numba.TypingError):
        jit(lambda record: record.missing_field)(ScaledValues(np.ones(3), Scale(2.0, True)))
    values = np.ones(3)
    function = numba.njit(lambda x: multiply_values(x, 4.0))
    function(values)
    assert values.tolist() == [4.0] * 3
    assert type(function.overloads[function.signatures[0]].library).__module__.startswith("numba.")
    assert gc.isenabled()
