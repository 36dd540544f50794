"""Each operator, on the emulated NPU alone, against NumPy in float64."""

import numpy as np
import pytest
from onnx_models import declare, model, reals

import hexkiln

HALF_ULP = 2**-11  # the relative error of one rounding to fp16
each_type = pytest.mark.parametrize("dtype", [np.float32, np.float16])


def run(operator, operands, constant=""):
    """Applies the operator to a, b, c, of which those named in `constant` are initializers."""
    arrays = dict(zip("abc", operands, strict=False))
    feed = {name: array for name, array in arrays.items() if name not in constant}
    inputs = ", ".join(declare(name, array) for name, array in feed.items())
    kind = "float" if operands[0].dtype == np.float32 else "float16"
    text = f"g ({inputs}) => ({kind}[] y) {{ y = {operator} ({', '.join(arrays)}) }}"
    graph = model(text, **{name: arrays[name] for name in arrays.keys() - feed.keys()})
    session = hexkiln.session(graph.SerializeToString(), "emulator", cpu_fallback=False)
    (result,) = session.run(None, feed)
    assert session.report().nodes_npu == 1
    assert result.dtype == operands[0].dtype
    return result


def assert_within(result, exact, bound):
    assert result.shape == np.shape(exact)
    np.testing.assert_array_less(np.abs(result - exact), bound + 2**-24)


def product(a, b):
    """The exact product, and how far its sums may be off before they are rounded."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    return a @ b, 2**-18 * (np.abs(a) @ np.abs(b))


@each_type
@pytest.mark.parametrize("constant", ["", "a", "b"])
@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((1, 1), (1, 1)),
        ((33, 65), (65, 31)),
        ((3, 1056), (1056, 40)),
        ((3, 5, 40), (40, 7)),
        ((5, 40), (3, 40, 7)),
        ((2, 3, 33, 8), (2, 3, 8, 34)),
        ((2, 1, 5, 9), (3, 9, 4)),
        ((37,), (37, 5)),
        ((5, 37), (37,)),
        ((37,), (37,)),
        ((6,), (2, 6, 3)),
        ((2, 3, 6), (6,)),
        ((0, 4), (4, 3)),
        ((2, 4), (4, 0)),
        ((2, 0), (0, 3)),
        ((0, 2, 4), (1, 4, 3)),
    ],
    ids=str,
)
def test_matmul(a_shape, b_shape, constant, dtype):
    a, b = reals(*a_shape, dtype=dtype), reals(*b_shape, dtype=dtype, seed=1)
    exact, slack = product(a, b)
    assert_within(run("MatMul", [a, b], constant), exact, 2 * HALF_ULP * np.abs(exact) + slack)


def check_gemm(mnk, bias, constant, dtype=np.float32, alpha=1.0, beta=1.0, transposed=""):
    m, n, k = mnk
    a, b = reals(m, k, dtype=dtype), reals(k, n, dtype=dtype, seed=1)
    operands = [a.T if "a" in transposed else a, b.T if "b" in transposed else b]
    exact, slack = product(a, b)
    added = 0
    if bias is not None:
        operands.append(reals(*bias, dtype=dtype, seed=2))
        added = beta * operands[2].astype(np.float64)
    attributes = f"transA = {'a' in transposed:d}, transB = {'b' in transposed:d}"
    result = run(f"Gemm<alpha = {alpha}, beta = {beta}, {attributes}>", operands, constant)
    # The product, its scaled value, the scaled bias and their sum may each be rounded.
    bound = 4 * HALF_ULP * (np.abs(alpha * exact) + np.abs(added)) + abs(alpha) * slack
    assert_within(result, alpha * exact + added, bound)


@each_type
@pytest.mark.parametrize("constant", ["", "bc"])
@pytest.mark.parametrize("transposed", ["", "a", "b", "ab"])
def test_gemm_transposed(transposed, constant, dtype):
    check_gemm((35, 37, 66), (37,), constant, dtype, transposed=transposed)


@pytest.mark.parametrize("constant", ["", "b", "bc"])
@pytest.mark.parametrize("bias", [None, (), (1,), (34,), (1, 1), (1, 34), (5, 1), (5, 34)], ids=str)
def test_gemm_bias(bias, constant):
    check_gemm((5, 34, 20), bias, constant)


@each_type
@pytest.mark.parametrize("constant", ["", "bc"])
@pytest.mark.parametrize(("alpha", "beta"), [(0.25, 1.0), (-1.5, 0.375), (0.0, 2.0), (1.0, 0.0)])
def test_gemm_scaled(alpha, beta, constant, dtype):
    check_gemm((5, 34, 20), (34,), constant, dtype, alpha, beta)


@pytest.mark.parametrize("constant", ["", "bc"])
@pytest.mark.parametrize("mnk", [(0, 3, 4), (2, 0, 4), (2, 3, 0)], ids=str)
def test_gemm_empty(mnk, constant):
    check_gemm(mnk, (mnk[1],), constant)


@each_type
@pytest.mark.parametrize("constant", ["", "b"])
@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((), ()),
        ((), (3, 5)),
        ((3, 5), ()),
        ((129,), (129,)),
        ((33, 65), (65,)),
        ((33, 1), (1, 65)),
        ((33, 65), (33, 1)),
        ((2, 3, 4, 5), (3, 1, 1)),
        ((2, 3, 7, 7), (2, 1, 1, 7)),
        ((2, 1, 3, 1, 5), (4, 1, 6, 1)),
        ((0, 3), (3,)),
        ((0,), (2, 1)),
    ],
    ids=str,
)
def test_add(a_shape, b_shape, constant, dtype):
    a, b = reals(*a_shape, dtype=dtype), reals(*b_shape, dtype=dtype, seed=1)
    exact = a.astype(np.float64) + b
    assert_within(run("Add", [a, b], constant), exact, 2 * HALF_ULP * np.abs(exact))


@each_type
@pytest.mark.parametrize("shape", [(), (1,), (129,), (33, 65), (2, 3, 4, 5), (4, 0)], ids=str)
def test_relu(shape, dtype):
    a = reals(*shape, dtype=dtype)
    np.testing.assert_array_equal(run("Relu", [a]), np.maximum(a, 0), strict=True)
