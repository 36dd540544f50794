"""Trains digits.onnx, a three-layer perceptron, on digits that digits.py draws."""

from itertools import pairwise
from pathlib import Path

import digits
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[np.float32]
Layers = list[tuple[Array, Array]]  # weights and bias

WIDTHS = [digits.SIDE**2, 64, 32, 10]
EPOCHS = 20
BATCH = 50


def forward(layers: Layers, images: Array) -> list[Array]:
    """The input of each layer, and then the scores."""
    values = [images]
    for weights, bias in layers[:-1]:
        values.append(np.maximum(values[-1] @ weights + bias, 0))
    return [*values, values[-1] @ layers[-1][0] + layers[-1][1]]


def step(layers: Layers, images: Array, labels: NDArray[np.int64], rate: float) -> None:
    """One step of gradient descent on the cross-entropy."""
    *inputs, scores = forward(layers, images)
    gradient = np.exp(scores - scores.max(axis=1, keepdims=True))
    gradient /= gradient.sum(axis=1, keepdims=True)
    gradient[np.arange(len(labels)), labels] -= 1
    gradient *= rate / len(labels)
    for (weights, bias), values in zip(layers[::-1], inputs[::-1], strict=True):
        earlier = (gradient @ weights.T) * (values > 0)
        weights -= values.T @ gradient
        bias -= gradient.sum(axis=0)
        gradient = earlier


def train(images: Array, labels: NDArray[np.int64]) -> Layers:
    rng = np.random.default_rng(0)
    layers = [
        (rng.normal(0, (2 / k) ** 0.5, (k, n)).astype(np.float32), np.zeros(n, np.float32))
        for k, n in pairwise(WIDTHS)
    ]
    for epoch in range(EPOCHS):
        for batch in rng.permutation(len(images)).reshape(-1, BATCH):
            step(layers, images[batch], labels[batch], rate=0.1 * (1 - epoch / EPOCHS))
    return layers


def export(layers: Layers) -> onnx.ModelProto:
    nodes, constants, value = [], [], "pixels"
    for i, (weights, bias) in enumerate(layers):
        last = i == len(layers) - 1
        constants += [
            numpy_helper.from_array(weights, f"weights{i}"),
            numpy_helper.from_array(bias, f"bias{i}"),
        ]
        total = "scores" if last else f"sum{i}"
        nodes.append(helper.make_node("Gemm", [value, f"weights{i}", f"bias{i}"], [total]))
        if not last:
            value = f"hidden{i}"
            nodes.append(helper.make_node("Relu", [total], [value]))
    graph = helper.make_graph(
        nodes,
        "digits",
        [helper.make_tensor_value_info("pixels", TensorProto.FLOAT, ["batch", WIDTHS[0]])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["batch", WIDTHS[-1]])],
        constants,
    )
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


def main() -> None:
    layers = train(*digits.sample(10_000, seed=1))
    images, labels = digits.sample(1000, seed=2)
    accuracy = np.mean(forward(layers, images)[-1].argmax(axis=1) == labels)
    path = Path(__file__).with_name("digits.onnx")
    onnx.save(export(layers), path)
    print(f"wrote {path}: {accuracy:.1%} right on {len(labels)} digits that it has not seen")


if __name__ == "__main__":
    main()
