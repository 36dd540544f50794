"""Seeded random graphs, on the emulated NPU alone and on the CPU EP, within derived bounds.

HEXKILN_RANDOM_GRAPHS=FIRST:END runs other seeds.
"""

import math
import os
import random

import bounded
import numpy as np
import pytest
from bounded import exact, monotonic, moved
from traced_graph import TracedGraph

SIZES = [1, 2, 3, 7, 8, 31, 32, 33, 64, 65, 96, 130]
UNARY = {
    "Relu": lambda x: np.maximum(x, 0),
    "Neg": np.negative,
    "Tanh": np.tanh,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Erf": bounded.erf,
}
BINARY = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Min": np.minimum,
    "Max": np.maximum,
}
COMPARISONS = {
    "Equal": np.equal,
    "Less": np.less,
    "Greater": np.greater,
    "LessOrEqual": np.less_equal,
    "GreaterOrEqual": np.greater_equal,
}


def require(condition):
    """Gives up on a step, as NumPy does when shapes do not suit it."""
    if not condition:
        raise ValueError


def exactly(function):
    return lambda *xs: exact(function(*(x.value for x in xs)))


class RandomGraph(TracedGraph):
    """Each `step_` method makes a new value from a float one, or gives up."""

    def __init__(self, seed, large=False):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        super().__init__(self.pick(np.float32, np.float16), runs=1 if large else self.pick(1, 3))
        self.max_elements = 800_000 if large else 60_000
        if large:
            shapes = [(self.pick(1, 2), self.pick(300, 513, 700), self.pick(384, 500))]
        else:
            fixed = [self.pick(*SIZES[:5]) for _ in range(self.pick(0, 0, 1))]
            width = self.pick(*SIZES)
            shapes = [
                (self.pick(1, 2, 3), *fixed, self.pick(0, *SIZES, *SIZES), width)
                for _ in self.feeds
            ]
            shapes = [shape[1:] for shape in shapes] if self.chance(0.3) else shapes
        self.values = [self.input(*map(self.reals, shapes))]

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def axis(self, x):
        return self.random.randrange(len(x.shape))

    def reals(self, shape, scale=2.0):
        return self.numbers.uniform(-scale, scale, shape).astype(np.float16).astype(self.dtype)

    def fresh(self, shapes, make=None):
        """An input with a shape for each run, or a constant."""
        require(max(map(math.prod, shapes)) <= self.max_elements)
        make = make or self.reals
        if len(set(shapes)) == 1 and self.chance(0.6):
            return self.constant(make(shapes[0]))
        return self.input(*(np.asarray(make(shape)) for shape in shapes))

    def partner(self, x, make=None):
        """Something new that broadcasts to x."""
        kept = [self.chance(0.6) for _ in x.shape] if self.chance(0.7) else [True] * len(x.shape)
        first = self.pick(0, self.random.randint(0, len(kept)))
        shapes = [tuple(np.where(kept, run.value.shape, 1)[first:].tolist()) for run in x.runs]
        return self.fresh(shapes, make)

    def operand(self, x):
        alike = [y for y in self.values if y.shape[-1:] in (x.shape[-1:], (1,))]
        y = self.pick(*alike) if alike and self.chance(0.4) else self.partner(x)
        for a, b in zip(x.runs, y.runs, strict=True):
            size = math.prod(np.broadcast_shapes(a.value.shape, b.value.shape))
            require(size <= self.max_elements)
        return y

    def matmul(self, a, b):
        for left, right in zip(a.runs, b.runs, strict=True):
            left, right = left.value.shape, right.value.shape
            rows = math.prod(np.broadcast_shapes(left[:-2], right[:-2]) + left[-2:-1])
            require(rows * right[-1] <= self.max_elements)
        return super().matmul(a, b)

    def weights(self, rows, columns):
        require(rows and columns)
        return self.fresh(
            [(rows, columns)] * len(self.feeds), lambda shape: self.reals(shape, rows**-0.5)
        )

    def shape_of(self, x):
        return self.apply("Shape", exactly(lambda x: np.array(x.shape, int)), x, dtype=np.int64)

    def concat(self, axis, *parts):
        return self.apply("Concat", moved(lambda *xs: np.concatenate(xs, axis)), *parts, axis=axis)

    def gather(self, x, indices, axis):
        def take(x, indices):
            return moved(lambda x: x.take(indices.value, axis))(x)

        return self.apply("Gather", take, x, indices, axis=axis)

    def step_unary(self, x):
        op = self.pick("Gelu", "Relu", *UNARY)
        y = self.apply(op, bounded.gelu if op == "Gelu" else monotonic(UNARY[op]), x)
        # Curves that end at 1 are computed to a few fp32 steps of that, however small the result.
        y.runs = [run._replace(error=run.error + 2**-21) for run in y.runs]
        return y

    def step_binary(self, x):
        op = self.pick("Add", "Add", "Mul", *BINARY)
        return self.apply(op, monotonic(BINARY[op]), *self.random.sample([x, self.operand(x)], 2))

    def step_chain(self, x):
        for _ in range(self.random.randint(2, 8)):
            x = self.pick(self.step_binary, self.step_binary, self.step_scale, self.step_unary)(x)
        return x

    def step_scale(self, x):
        return self.pick(self.multiply, self.divide, self.add)(x, self.pick(0.25, -1.5, 3.0))

    def step_positive(self, x):
        y = self.apply("Clip", monotonic(np.clip), self.operand(x), 0.5, 3.0)
        if self.chance(0.5):
            return self.divide(x, self.apply("Sqrt", monotonic(np.sqrt), y))
        y = self.apply("Pow", monotonic(np.power), y, self.pick(2.0, 3.0, -0.5))
        return self.apply("Sum", monotonic(lambda *xs: sum(xs)), x, y, x)

    def step_linear(self, x):
        y = self.matmul(x, self.weights(x.shape[-1], self.pick(*SIZES, x.shape[-1], 384)))
        for step in (self.step_scale, self.step_binary, self.step_binary, self.step_unary):
            y = step(y) if self.chance(0.35) else y
        return y

    def step_product(self, x):
        require(len(x.shape) >= 2)
        if self.chance(0.3):
            return self.matmul(self.weights(self.pick(*SIZES), x.shape[-2]), x)
        y = self.operand(x)
        rank = len(y.shape)
        require(rank >= 2)
        y = self.transpose(y, *range(rank - 2), rank - 1, rank - 2)
        return self.multiply(self.matmul(*self.random.sample([x, y], 2)), 0.125)

    def step_gemm(self, x):
        flip_a, flip_b, columns = self.pick(0, 1), self.pick(0, 1), self.pick(*SIZES)
        a = self.step_flatten(x)
        b = self.weights(*(a.shape[1 - flip_a], columns)[:: -1 if flip_b else 1])
        c = self.fresh([self.pick((), (columns,), (1, columns))] * len(self.feeds))
        flip = moved(np.transpose)

        def gemm(a, b, c):
            product = bounded.matmul(flip(a) if flip_a else a, flip(b) if flip_b else b)
            terms = bounded.multiply(product, exact(0.5)), bounded.multiply(c, exact(-2.0))
            return bounded.add(*terms)

        return self.apply("Gemm", gemm, a, b, c, transA=flip_a, transB=flip_b, alpha=0.5, beta=-2.0)

    def step_attention(self, x):
        require(len(x.shape) == 3 and all(run.value.size for run in x.runs))
        heads, depth = self.pick(1, 2, 3), self.pick(32, 32, 64, 20)

        def project(*order):
            y = self.matmul(x, self.weights(x.shape[-1], heads * depth))
            return self.transpose(self.reshape(y, [0, 0, heads, depth]), *order)

        scores = self.divide(self.matmul(project(0, 2, 1, 3), project(0, 2, 3, 1)), 8.0)
        for _ in range(self.pick(0, 1, 1, 2)):
            scores = self.add(scores, self.partner(scores))
        y = self.matmul(self.softmax(scores), project(0, 2, 1, 3))
        return self.reshape(self.transpose(y, 0, 2, 1, 3), [0, 0, -1])

    def step_softmax(self, x):
        return self.softmax(x, self.pick(-1, self.axis(x)))

    def step_norm(self, x):
        require(all(run.value.size for run in x.runs))
        centred = self.chance(0.6)
        rows = [self.fresh([run.value.shape[-1:] for run in x.runs]) for _ in range(1 + centred)]

        def norm(x, gain, shift=None):
            y = bounded.multiply(bounded.norm(x, 1e-3, centred), gain)
            return bounded.add(y, shift) if centred else y

        op = "LayerNormalization" if centred else "RMSNormalization"
        return self.apply(op, norm, x, *rows, epsilon=1e-3)

    def step_mean(self, x):
        require(all(run.value.size for run in x.runs))
        axes, keep = tuple({self.axis(x), self.axis(x)}), self.pick(0, 1)
        y = self.apply(
            "ReduceMean", lambda x, _: bounded.mean(x, axes, bool(keep)), x, axes, keepdims=keep
        )
        return self.subtract(x, y) if keep and self.chance(0.5) else y

    def step_transpose(self, x):
        require(x.shape)
        return self.transpose(x, *self.random.sample(range(len(x.shape)), len(x.shape)))

    def step_flatten(self, x):
        axis = self.axis(x)
        flatten = moved(lambda x: x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))
        return self.apply("Flatten", flatten, x, axis=axis)

    def step_reshape(self, x):
        require(all(run.value.size for run in x.runs))
        if self.chance(0.5):
            return self.reshape(
                x, [0] * self.axis(x) + [-1] + [self.pick(*SIZES)] * self.pick(0, 1)
            )
        order = self.random.sample(range(len(x.shape)), len(x.shape))
        return self.reshape(x, self.gather(self.shape_of(x), np.array(order, int), 0))

    def step_unsqueeze(self, x):
        axis = self.random.randint(0, len(x.shape))
        grow, shrink = moved(lambda x: np.expand_dims(x, axis)), moved(lambda x: x.squeeze(axis))
        y = self.apply("Unsqueeze", lambda x, _: grow(x), x, [axis])
        if self.chance(0.3):
            return self.apply("Squeeze", lambda x, _: shrink(x), self.step_scale(y), [axis])
        repeat = (self.pick(2, 3),) + (1,) * (len(x.shape) - axis)
        expand = moved(lambda x: x * np.ones(repeat))
        return self.apply("Expand", lambda x, _: expand(x), y, repeat)

    def step_slice(self, x):
        axis = self.axis(x)
        if self.chance(0.25):
            require(all(run.value.shape[axis] for run in x.runs))
            return self.slice(x, axis, -1, self.pick(0, -(2**62)), self.pick(-1, -3))
        start, end = self.pick(0, 0, 1, 32, -2), self.pick(2**62, 2**62, -1, 32, 64)
        return self.slice(x, axis, start, end, self.pick(1, 1, 2))

    def step_split(self, x):
        axis = self.axis(x)
        require(x.shape[axis])
        first = self.random.randint(0, x.shape[axis])
        return self.concat(axis, *self.split(x, axis, [first, x.shape[axis] - first])[::-1])

    def step_concat(self, x):
        axis = self.axis(x)
        others = [x, self.step_unary(x), self.fresh([run.value.shape for run in x.runs])]
        parts = self.random.choices(others, k=self.pick(1, 2))
        return self.concat(axis, *self.random.sample([x, *parts], len(parts) + 1))

    def step_gather(self, x):
        axis = self.axis(x)
        size = min(run.value.shape[axis] for run in x.runs)
        require(size > 0)
        kind = self.pick(np.int64, np.int32)
        shapes = [self.pick((), (1,), (5,), (40,), (2, 3))] * len(self.feeds)
        indices = self.fresh(shapes, lambda shape: self.numbers.integers(-size, size, shape, kind))
        return self.gather(x, indices, axis)

    def step_positions(self, x):
        """Adds each element's position in its row, and a constant of x's shape."""
        shape = self.shape_of(x)
        positions = self.apply("Range", exactly(np.arange), 0, self.gather(shape, -1, 0), 1)
        zeros = self.apply("ConstantOfShape", exactly(np.zeros), shape, dtype=np.float32)
        steps = self.multiply(self.cast(positions, self.dtype), 2.0**-7)
        return self.add(self.add(x, self.cast(zeros, self.dtype)), steps)

    def step_integers(self, x):
        """Selects by a side chain of integers and truth values."""
        kind = self.pick(np.int64, np.int32)
        a, b, c = (self.partner(x, lambda s: self.numbers.integers(-4, 5, s, kind)) for _ in "abc")
        op, comparison = self.pick(*BINARY), self.pick(*COMPARISONS)
        whole = self.apply(op, exactly(BINARY[op]), a, b)
        whole = self.apply(
            "Div", exactly(lambda a, b: np.trunc(a / b).astype(kind)), whole, kind(-2)
        )
        truth = self.apply(comparison, exactly(COMPARISONS[comparison]), whole, c, dtype=bool)
        other = self.apply("Not", exactly(np.logical_not), self.cast(a, bool))
        op, function = self.pick(("And", np.logical_and), ("Or", np.logical_or))
        truth = self.apply(op, exactly(function), truth, other)
        self.side_outputs.append(self.pick(whole, truth))
        return self.where(truth, x, self.pick(self.cast(whole, self.dtype), self.operand(x)))

    def step_cast(self, x):
        other = np.float16 if self.dtype == np.float32 else np.float32
        y = self.apply("Identity", moved(np.copy), self.cast(x, other))
        return self.cast(self.step_transpose(y) if self.chance(0.5) else y, self.dtype)

    def is_telling(self, x):
        """Whether it is far from overflow, and its bounds are still tight enough to test."""
        return len(x.shape) <= 5 and all(
            value.size <= self.max_elements
            and np.all(abs(value) < 200)
            and np.all(error <= 0.1 * abs(value).max(initial=0) + 0.001)
            for value, error in x.runs
        )

    def grow(self, steps):
        """Returns the outputs."""
        self.side_outputs = []
        kinds = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        kinds += [self.step_linear, self.step_linear, self.step_transpose, self.step_reshape]
        unused = {}
        for _ in range(steps):
            x = self.values[-1] if self.chance(0.7) else self.pick(*self.values)
            try:
                y = self.pick(*kinds)(x)
            except (ValueError, IndexError):
                continue
            if self.is_telling(y):
                self.values.append(y)
                unused.pop(x.name, None)
                unused[y.name] = y
        extra = [self.pick(*self.values), self.constant(self.reals((3, 5))), *self.side_outputs]
        return list((unused | {x.name: x for x in extra if self.chance(0.5)}).values())


def seeds(committed):
    return range(*map(int, os.environ.get("HEXKILN_RANDOM_GRAPHS", committed).split(":")))


@pytest.mark.parametrize("seed", seeds("0:60"))
def test_small(seed):
    graph = RandomGraph(seed)
    graph.check(
        *graph.grow(steps=14),
        optimize=seed % 2 == 0,
        vtcm_mb=graph.pick(1, 2, 8),
        emulator_options=f"seed={seed % 4}",
    )


@pytest.mark.parametrize("seed", seeds("10:12"))
def test_large_enough_to_spill(seed):
    graph = RandomGraph(seed, large=True)
    graph.check(*graph.grow(steps=8), vtcm_mb=1 + seed % 2, emulator_options=f"seed={seed % 4}")
