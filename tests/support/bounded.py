"""Operators in float64, each with a bound on how far the NPU's fp16 result may be from it."""

import math
from typing import NamedTuple

import numpy as np

ULP = 2**-10  # relative: a result passes through qfloat or HMX, and is then rounded to fp16
TINY = 2**-24  # the smallest half
SUM = 2**-18  # of the magnitudes in a sum, which is kept in about 24 bits
QFLOAT = 2**-21  # relative: qf32 sets the last bit of each operand and result
EXP2 = 0.002  # relative; see kernels/functions.h


class Bounded(NamedTuple):
    value: np.ndarray
    error: np.ndarray


def exact(value):
    value = np.asarray(value)
    return Bounded(value.astype(float) if value.dtype.kind == "f" else value, np.zeros(value.shape))


def rounded(value, error):
    return Bounded(np.asarray(value), np.asarray(error + ULP * (abs(value) + error) + TINY))


def moved(move):
    """For an operator that only moves elements."""
    return lambda *xs: Bounded(*(np.asarray(move(*parts)) for parts in zip(*xs, strict=True)))


def monotonic(function):
    """For a function that is monotonic in each argument, so that its extremes are at corners."""

    def slack(x):
        return x.error + QFLOAT * abs(x.value)

    def apply(*xs):
        value = function(*(x.value for x in xs))
        error = np.zeros(np.shape(value))
        for signs in np.ndindex(*[2] * len(xs)):
            corner = (x.value + (2 * s - 1) * slack(x) for x, s in zip(xs, signs, strict=True))
            error = np.maximum(error, abs(function(*corner) - value))
        return rounded(value, error)

    return apply


add = monotonic(np.add)
subtract = monotonic(np.subtract)
multiply = monotonic(np.multiply)
erf = np.vectorize(math.erf, otypes=[float])


def gelu(x):
    value = 0.5 * x.value * (1 + erf(x.value / math.sqrt(2)))
    steepest = 1.13
    return rounded(value, steepest * x.error + 0.0006 + 0.001 * abs(value))


def matmul(a, b):
    largest = (abs(a.value) + a.error) @ (abs(b.value) + b.error)
    return rounded(a.value @ b.value, largest - (1 - SUM) * (abs(a.value) @ abs(b.value)))


def mean(x, axis=-1, keepdims=True):
    # Axes that lie apart are taken one by one, with a rounding between.
    relative = SUM + ULP * (np.size(axis) - 1)
    error = (x.error + relative * abs(x.value)).mean(axis, keepdims=keepdims)
    return rounded(x.value.mean(axis, keepdims=keepdims), error)


def softmax(x, axis=-1):
    below = x.value - x.value.max(axis, keepdims=True)
    value = np.exp(below) / np.exp(below).sum(axis, keepdims=True)
    # Of each power, relative. What is far below the top has no weight, whatever its error.
    spread = np.expm1(np.where(below < -100, 0, x.error + 2 * ULP * abs(below)) + EXP2)
    of_sum = (value * spread).sum(axis, keepdims=True)
    # Attention keeps its powers only so far above the smallest half.
    flushed = 2**-28 * x.value.shape[axis] * value.max(axis, keepdims=True)
    return rounded(value, value * (spread + of_sum + spread * of_sum) + flushed)


def norm(x, epsilon, centred):
    def rms(values):
        return np.sqrt((values**2).mean(-1, keepdims=True))

    if centred:
        error = x.error + (x.error + SUM * abs(x.value)).mean(-1, keepdims=True)
        x = rounded(x.value - x.value.mean(-1, keepdims=True), error)
    value = x.value / np.sqrt(rms(x.value) ** 2 + epsilon)
    least = np.sqrt(np.maximum(rms(x.value) - rms(x.error), 0) ** 2 + epsilon)
    return rounded(value, (x.error + abs(value) * rms(x.error)) / least)


def assert_within(result, expected, what=""):
    assert result.shape == expected.value.shape, what
    if result.dtype.kind != "f":
        np.testing.assert_array_equal(result, expected.value, what)
        return
    wrong = ~(abs(result - expected.value) <= expected.error)
    if wrong.any():
        at = tuple(np.argwhere(wrong)[0].tolist())
        raise AssertionError(
            f"{what}: {wrong.sum()} of {result.shape} are wrong; at {at}, {result[at]} is not"
            f" within {expected.error[at]:.3g} of {expected.value[at]}"
        )
