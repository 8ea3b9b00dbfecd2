"""The shipped PNN and BPNN, from ppm to fused probabilities, beside the same networks in ONNX Runtime and NumPy.

The alternatives are handed their features ready-made in the "networks alone" rows; edgephm always does the whole job,
which also includes each network's answer, the candidates and the unfamiliar flag.
"""

import time
import timeit
from collections.abc import Callable, Iterator

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from threadpoolctl import threadpool_limits

from benchmarks.row import Row
from edgephm.diagnosis import features
from edgephm.diagnosis.duval import DETECTABLE_PPM
from edgephm.diagnosis.model import Model, load_model
from edgephm.diagnosis.pnn import pattern_layer, summation_layer
from edgephm.reading import C2H2, C2H4, C2H6, CH4, H2

BATCH = 16_384
CHUNKS = (512, 2048, BATCH)  # the alternatives get whichever suits their use of the cache
REPEATS = 25


class Graph:
    """One description of the arithmetic, run as NumPy or built as ONNX."""

    def __init__(self, model: Model) -> None:
        learned = model.parameters
        patterns = pattern_layer(np.array([centre.position for centre in learned.centres]), np.array(learned.sigma))
        gases = np.eye(features.GAS_COUNT)
        corners = gases[:, [CH4, C2H4, C2H2]]
        ratios = gases[:, [C2H2, CH4, C2H4]] - gases[:, [C2H4, H2, C2H6]]
        stepped, boundaries, widths = map(np.array, zip(*features.BOUNDARIES, strict=True))
        constants = {
            "detectable": DETECTABLE_PPM,
            "trace": features.TRACE_SHARE,
            "least": features.LEAST_TOTAL,
            "most": features.MOST_TOTAL,
            "one": 1,
            "minus_one": -1,
            "half": 0.5,
            "sum_5": np.ones((5, 1)),
            "sum_6": np.ones((6, 6)),
            "centre": gases - 1 / 5,
            "corners": corners,
            "corner_sum": corners @ np.ones((3, 3)),
            "ratios": ratios,
            "slopes": np.eye(features.STEPS)[:, stepped] / widths,
            "offsets": -boundaries / widths,
            "patterns": patterns[:-1],
            "pattern_bias": patterns[-1],
            "summation": summation_layer(np.array([centre.weights for centre in learned.centres]))[:-1],
            "hidden": np.array([unit.inputs for unit in learned.hidden_units]).T,
            "hidden_bias": [unit.bias for unit in learned.hidden_units],
            "output": [unit.outputs for unit in learned.hidden_units],
            "output_bias": learned.output_bias,
        }
        self.constants = {name: np.array(value, np.float32, order="C") for name, value in constants.items()}

    def onnx(self, from_gases: bool) -> Callable[[np.ndarray], np.ndarray]:
        nodes = []

        def node(operator: str, *inputs: str, **attributes: float) -> str:
            nodes.append(helper.make_node(operator, inputs, [f"node{len(nodes)}"], **attributes))
            return nodes[-1].output[0]

        inputs = "input"
        if from_gases:
            gases = node("ThresholdedRelu", "input", alpha=np.nextafter(DETECTABLE_PPM, 0, dtype=np.float32).item())
            total = node("MatMul", gases, "sum_5")
            shares = node("Div", gases, node("Max", total, "detectable"))
            logs = node("Log", node("Add", shares, "trace"))
            triangle = node("Div", node("MatMul", shares, "corners"), node("Gemm", shares, "corner_sum", "trace"))
            log_total = node("Log", node("Clip", total, "least", "most"))
            parts = node("MatMul", logs, "centre"), node("Sqrt", shares), triangle, log_total
            smooth = node("Concat", *parts, node("MatMul", logs, "ratios"), axis=1)
            steps = node("Clip", node("Gemm", smooth, "slopes", "offsets"), "minus_one", "one")
            inputs = node("Concat", smooth, steps, axis=1)
        sums = node("MatMul", node("Softmax", node("Gemm", inputs, "patterns", "pattern_bias")), "summation")
        activations = node("Sigmoid", node("Gemm", inputs, "hidden", "hidden_bias"))
        bpnn = node("Softmax", node("Gemm", activations, "output", "output_bias"))
        fused = node("Mul", node("Add", node("Div", sums, node("MatMul", sums, "sum_6")), bpnn), "half")

        used = {name for each in nodes for name in each.input}
        width = features.GAS_COUNT if from_gases else features.FEATURE_COUNT
        graph = helper.make_graph(
            nodes,
            "edgephm",
            [helper.make_tensor_value_info("input", TensorProto.FLOAT, [None, width])],
            [helper.make_tensor_value_info(fused, TensorProto.FLOAT, [None, 6])],
            [numpy_helper.from_array(value, name) for name, value in self.constants.items() if name in used],
        )
        built = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        session = onnxruntime.InferenceSession(built.SerializeToString(), options, ["CPUExecutionProvider"])
        outputs = [fused]
        return lambda rows: session.run(outputs, {"input": rows})[0]

    def numpy(self, rows: np.ndarray) -> np.ndarray:
        """Works with a reading in each column, which makes NumPy's reductions several times faster."""
        given = self.constants
        gases = rows.T.copy()
        gases *= gases >= given["detectable"]
        total = gases.sum(axis=0, keepdims=True)
        shares = gases / np.maximum(total, given["detectable"])
        logs = np.log(shares + given["trace"])
        corners = shares[[CH4, C2H4, C2H2]]
        corners /= corners.sum(axis=0) + given["trace"]
        log_total = np.log(total.clip(given["least"], given["most"]))
        smooth = np.vstack([given["centre"] @ logs, np.sqrt(shares), corners, log_total, given["ratios"].T @ logs])
        inputs = np.vstack([smooth, self._layer("slopes", "offsets", smooth).clip(-1, 1)])
        sums = given["summation"].T @ _exponentials(self._layer("patterns", "pattern_bias", inputs))
        activations = self._layer("hidden", "hidden_bias", inputs)
        np.exp(np.negative(activations, out=activations), out=activations)
        np.reciprocal(np.add(activations, 1, out=activations), out=activations)
        odds = _exponentials(self._layer("output", "output_bias", activations))
        return (0.5 * (sums / sums.sum(axis=0) + odds / odds.sum(axis=0))).T

    def _layer(self, weights: str, bias: str, inputs: np.ndarray) -> np.ndarray:
        outputs = self.constants[weights].T @ inputs
        outputs += self.constants[bias][:, None]
        return outputs


def _exponentials(exponents: np.ndarray) -> np.ndarray:
    exponents -= exponents.max(axis=0)
    return np.exp(exponents, out=exponents)


def least_seconds(calls: list[Callable[[], object]], number: int = 1, repeats: int = REPEATS) -> list[float]:
    """Time the calls in turn, so that all meet the same conditions."""
    return list(
        np.min(
            [[timeit.timeit(call, timer=time.process_time, number=number) for call in calls] for _ in range(repeats)],
            axis=0,
        )
        / number
    )


def rows() -> Iterator[Row]:
    model = load_model()
    graph = Graph(model)
    values = np.random.default_rng(0).lognormal(4, 2, (BATCH, features.GAS_COUNT))
    gases, inputs = values.astype(np.float32), features.features_of(values).T.copy()
    whole_job, networks_alone = graph.onnx(from_gases=True), graph.onnx(from_gases=False)
    alternatives = {
        "ONNX Runtime": (whole_job, gases),
        "NumPy": (graph.numpy, gases),
        "ONNX Runtime, networks alone": (networks_alone, inputs),
    }
    for run, given in alternatives.values():
        np.testing.assert_allclose(run(given), model.classify(values).probabilities, atol=1e-3)

    reading, one_gases, one_inputs = tuple(values[0].tolist()), gases[:1], inputs[:1]
    calls = [lambda: model.classify_one(reading), lambda: whole_job(one_gases), lambda: networks_alone(one_inputs)]
    ours, whole, alone = (1e6 * seconds for seconds in least_seconds(calls, number=100))
    yield Row("PNN and BPNN, one reading", "µs", ours, "ONNX Runtime", whole, goal=4)
    yield Row("PNN and BPNN, one reading", "µs", ours, "ONNX Runtime, networks alone", alone)

    with threadpool_limits(1):
        for name, (run, given) in alternatives.items():
            chunked = [np.split(given, BATCH // chunk) for chunk in CHUNKS]
            calls = [lambda run=run, chunks=chunks: list(map(run, chunks)) for chunks in chunked]
            ours, *theirs = (1e6 * each / BATCH for each in least_seconds([lambda: model.classify(values), *calls]))
            yield Row("PNN and BPNN, a batch", "µs a reading", ours, name, min(theirs), goal=2 if given is gases else 1)


if __name__ == "__main__":
    for row in rows():
        print(row)
