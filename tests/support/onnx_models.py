"""Small ONNX models for the tests, written in ONNX's text syntax."""

import numpy as np
import onnx
import onnx.parser

HEADER = '<ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : 3, "local" : 1]>\n'

# Halves its input. Classical machine learning is not the NPU's job, so it stays on the CPU.
HALVE_ON_CPU = "ai.onnx.ml.Scaler<offset = [0.0], scale = [0.5]>"


def model(text, **constants):
    """`text` is a graph, and may be followed by functions."""
    parsed = onnx.parser.parse_model(HEADER + text)
    for name, value in constants.items():
        parsed.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return parsed


def declare(name, array):
    """`float[2,3] name`."""
    kind = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(array.dtype))
    shape = f"[{','.join(map(str, array.shape))}]" if array.ndim else ""
    return f"{kind.lower()}{shape} {name}"


def reals(*shape, dtype=np.float32, seed=0):
    """Random values that fp16 holds exactly."""
    values = np.random.default_rng([seed, *shape]).uniform(-2, 2, shape)
    return values.astype(np.float16).astype(dtype)


def integers(*shape, seed=0):
    """Random floats so small and whole that a few layers of them are exact in fp16."""
    return np.random.default_rng([seed, *shape]).integers(-2, 3, shape).astype(np.float32)
