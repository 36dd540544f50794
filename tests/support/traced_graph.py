"""Builds an ONNX graph, and works out what each value must be in each of several runs."""

import dataclasses
import itertools

import bounded
import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper

import hexkiln


@dataclasses.dataclass
class Value:
    name: str
    dtype: np.dtype
    runs: list[bounded.Bounded]

    @property
    def shape(self):
        """None for each size that differs between runs."""
        sizes = zip(*(run.value.shape for run in self.runs), strict=True)
        return tuple(size[0] if len(set(size)) == 1 else None for size in sizes)

    def declaration(self):
        kind = helper.np_dtype_to_tensor_dtype(self.dtype)
        return helper.make_tensor_value_info(self.name, kind, self.shape)


def cpu_session(model):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def npu_session(model, optimize=True, cpu_fallback=False, **provider_options):
    """With `optimize`, ONNX Runtime rewrites the graph first, as it does by default."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return hexkiln.session(
        model, "emulator", cpu_fallback=cpu_fallback, options=options, **provider_options
    )


class TracedGraph:
    def __init__(self, dtype=np.float32, runs=1):
        self.dtype = np.dtype(dtype)  # of Python floats
        self.feeds = [{} for _ in range(runs)]
        self.inputs, self.constants, self.nodes = [], [], []
        self.serials = itertools.count()

    def input(self, *arrays):
        """Takes an array for each run."""
        value = Value(f"x{len(self.inputs)}", arrays[0].dtype, [bounded.exact(a) for a in arrays])
        for feed, array in zip(self.feeds, arrays, strict=True):
            feed[value.name] = array
        self.inputs.append(value)
        return value

    def constant(self, array):
        array = np.asarray(array, self.dtype if isinstance(array, float) else None)
        name = f"c{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(array, name))
        return Value(name, array.dtype, [bounded.exact(array)] * len(self.feeds))

    def apply(self, op, function, *operands, dtype=None, **attributes):
        """`function` maps Bounded operands to a Bounded. Plain operands become constants."""
        operands = [x if isinstance(x, Value) else self.constant(x) for x in operands]
        with np.errstate(all="ignore"):
            runs = [function(*xs) for xs in zip(*(x.runs for x in operands), strict=True)]
        value = Value(f"v{next(self.serials)}", np.dtype(dtype or operands[0].dtype), runs)
        names = [x.name for x in operands]
        self.nodes.append(helper.make_node(op, names, [value.name], value.name, **attributes))
        return value

    def add(self, a, b):
        return self.apply("Add", bounded.add, a, b)

    def subtract(self, a, b):
        return self.apply("Sub", bounded.subtract, a, b)

    def multiply(self, a, b):
        return self.apply("Mul", bounded.multiply, a, b)

    def divide(self, a, b):
        return self.apply("Div", bounded.monotonic(np.divide), a, b)

    def matmul(self, a, b):
        return self.apply("MatMul", bounded.matmul, a, b)

    def softmax(self, x, axis=-1):
        return self.apply("Softmax", lambda x: bounded.softmax(x, axis), x, axis=axis)

    def transpose(self, x, *order):
        return self.apply("Transpose", bounded.moved(lambda x: x.transpose(order)), x, perm=order)

    def reshape(self, x, shape):
        """A size of 0 is copied."""

        def reshape(x, shape):
            sizes = [size or x.value.shape[i] for i, size in enumerate(shape.value)]
            return bounded.moved(lambda x: x.reshape(sizes))(x)

        return self.apply("Reshape", reshape, x, shape)

    def slice(self, x, axis, start, end, step=1):
        cut = bounded.moved(lambda x: x[(slice(None),) * axis + (slice(start, end, step),)])
        return self.apply("Slice", lambda x, *_: cut(x), x, [start], [end], [axis], [step])

    def split(self, x, axis, sizes):
        """One Split node, traced as the slices that it stands for."""
        ends = np.cumsum(sizes).tolist()
        parts = [
            self.slice(x, axis, end - size, end) for size, end in zip(sizes, ends, strict=True)
        ]
        inputs, outputs = [x.name, self.constant(sizes).name], [part.name for part in parts]
        self.nodes[-len(parts) :] = [helper.make_node("Split", inputs, outputs, axis=axis)]
        return parts

    def cast(self, x, dtype):
        def cast(x):
            value = x.value.astype(dtype)
            return bounded.rounded(x.value, x.error) if x.error.any() else bounded.exact(value)

        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self.apply("Cast", cast, x, dtype=dtype, to=kind)

    def where(self, condition, a, b):
        def select(condition, a, b):
            return bounded.moved(lambda a, b: np.where(condition.value, a, b))(a, b)

        dtype = a.dtype if isinstance(a, Value) else self.dtype
        return self.apply("Where", select, condition, a, b, dtype=dtype)

    def model(self, outputs):
        """Serialised, with only what the outputs need."""
        needed, nodes = {x.name for x in outputs}, []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        graph = helper.make_graph(
            nodes[::-1],
            "traced",
            [x.declaration() for x in self.inputs],
            [x.declaration() for x in outputs],
            [x for x in self.constants if x.name in needed],
        )
        opsets = [helper.make_opsetid("", 23)]
        return helper.make_model(graph, ir_version=10, opset_imports=opsets).SerializeToString()

    def check(self, *outputs, on_cpu=True, **options):
        """Asserts that the NPU alone, and the CPU EP, give results within their bounds."""
        model = self.model(outputs)
        sessions = {"CPU": cpu_session(model)} if on_cpu else {}
        sessions["NPU"] = npu_session(model, **options)
        for run, feed in enumerate(self.feeds):
            for device, session in sessions.items():
                for result, output in zip(session.run(None, feed), outputs, strict=True):
                    what = f"{output.name} on the {device}, in run {run}"
                    assert result.dtype == output.dtype, what
                    bounded.assert_within(result, output.runs[run], what)
