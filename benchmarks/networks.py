"""The shipped PNN and BPNN, from ppm to fused probabilities, beside the same networks in ONNX Runtime and NumPy.

edgephm does more than they do: it also gives each network's answer, the candidates and the unfamiliar flag.
"""

import time
import timeit
from collections.abc import Callable, Iterator

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from threadpoolctl import threadpool_limits

from benchmarks.row import Row
from edgephm.diagnosis import questions
from edgephm.diagnosis.duval import DETECTABLE_PPM
from edgephm.diagnosis.layers import CENTRES
from edgephm.diagnosis.model import Model, load_model
from edgephm.diagnosis.model_file import Parameters
from edgephm.diagnosis.networks import layers_of
from edgephm.diagnosis.questions import N_QUESTIONS, STEEPEST
from edgephm.reading import C2H2, C2H4, C2H6, H2, N_KEY_GASES

BATCH = 16_384
CHUNKS = (512, 2048, BATCH)  # the alternatives get whichever suits their use of the cache
REPEATS = 25


class Graph:
    """The same arithmetic as NumPy and as ONNX. Both have a reading in each column, which suits them best."""

    def __init__(self, model: Model) -> None:
        assert isinstance(model.parameters, Parameters)
        (patterns, _, hidden, output, _), _ = layers_of(model.parameters)
        # Centres go outermost, then sides, so that each sum is of whole rows.
        patterns = patterns.reshape(-1, N_QUESTIONS, 2, CENTRES).transpose(0, 3, 2, 1).reshape(len(patterns), -1)
        gases = np.eye(N_KEY_GASES)
        ceilings = [  # slopes and bias
            (STEEPEST * (gases[H2] - gases[C2H6]), questions.LEVEL_WITH_ETHANE),
            (questions.C2H2_OVER_ETHANE * (gases[C2H2] - gases[C2H6]), questions.C2H2_LEVEL_WITH_ETHANE),
            (STEEPEST * (gases[C2H4] - gases[C2H6]), questions.LEVEL_WITH_ETHANE),
            (-STEEPEST * gases[C2H4], STEEPEST * np.log(questions.HOT_SPOT_C2H4_PPM)),
        ]
        constants = {
            "detectable": DETECTABLE_PPM,
            "half": 0.5,
            "minus_half": -0.5,
            "patterns": patterns[:-1].T,
            "patterns_bias": patterns[-1:].T,
            "hidden": hidden[:-1].T,
            "hidden_bias": hidden[-1:].T,
            "output": output[:-1, :N_QUESTIONS].T,
            "output_bias": output[-1:, :N_QUESTIONS].T,
            "ceilings": [slopes for slopes, _ in ceilings],
            "ceilings_bias": [[bias] for _, bias in ceilings],
        }
        self.constants = {name: np.array(value, np.float32, order="C") for name, value in constants.items()}

    def onnx(self) -> Callable[[np.ndarray], np.ndarray]:
        nodes = []

        def node(operator: str, *inputs: str, **attributes: object) -> str:
            nodes.append(helper.make_node(operator, inputs, [f"node{len(nodes)}"], **attributes))
            return nodes[-1].output[0]

        def split(whole: str, count: int) -> list[str]:
            nodes.append(helper.make_node("Split", [whole], [f"{whole}_{part}" for part in range(count)], axis=0))
            return list(nodes[-1].output)

        def layer(name: str, inputs: str) -> str:
            return node("Gemm", name, inputs, f"{name}_bias")

        logs = node("Log", node("Max", node("Transpose", "input"), "detectable"))
        centres = split(layer("patterns", logs), CENTRES)
        peak = node("Max", *centres)
        sums = node("Sum", *(node("Exp", node("Sub", centre, peak)) for centre in centres))
        by_pnn = node("Sub", *split(node("Add", peak, node("Log", sums)), 2))
        by_bpnn = layer("output", node("Sigmoid", layer("hidden", logs)))
        pd, discharge, arc, t2, t3 = split(node("Mul", node("Add", by_pnn, by_bpnn), "half"), N_QUESTIONS)
        by_h2, by_c2h2, by_c2h4, by_trace = split(layer("ceilings", logs), 4)
        t3 = node("Add", t2, node("Min", t3, by_c2h4))
        hot = node("Max", t2, t3)
        thermal, discharge = node("Relu", hot), node("Min", discharge, node("Max", by_h2, by_c2h2))
        pd = node("Min", pd, by_h2, node("Max", node("Mul", hot, "minus_half"), by_trace))
        thermals = [
            node("Exp", each) for each in (node("Neg", thermal), node("Sub", t2, thermal), node("Sub", t3, thermal))
        ]
        discharges = node("Mul", node("Exp", discharge), node("Sum", *thermals))
        pd, d2 = node("Exp", pd), node("Mul", discharges, node("Sigmoid", arc))
        odds = node("Concat", pd, node("Sub", discharges, d2), d2, *thermals, axis=0)
        fused = node("Transpose", node("Div", odds, node("Sum", pd, discharges, *thermals)))

        graph = helper.make_graph(
            nodes,
            "edgephm",
            [helper.make_tensor_value_info("input", TensorProto.FLOAT, [None, N_KEY_GASES])],
            [helper.make_tensor_value_info(fused, TensorProto.FLOAT, [None, 6])],
            [numpy_helper.from_array(value, name) for name, value in self.constants.items()],
        )
        built = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        session = onnxruntime.InferenceSession(built.SerializeToString(), options, ["CPUExecutionProvider"])
        outputs = [fused]
        return lambda rows: session.run(outputs, {"input": rows})[0]

    def numpy(self, rows: np.ndarray) -> np.ndarray:
        logs = np.log(np.maximum(rows.T, self.constants["detectable"], order="C"))
        centres = self._layer("patterns", logs).reshape(CENTRES, 2, N_QUESTIONS, -1)
        peak = centres.max(axis=0)
        centres -= peak
        yes, no = peak + np.log(np.exp(centres, out=centres).sum(axis=0))
        activations = self._layer("hidden", logs)
        np.exp(np.negative(activations, out=activations), out=activations)
        np.reciprocal(np.add(activations, 1, out=activations), out=activations)
        pd, discharge, arc, t2, t3 = (yes - no + self._layer("output", activations)) / 2
        by_h2, by_c2h2, by_c2h4, by_trace = self._layer("ceilings", logs)
        t3 = t2 + np.minimum(t3, by_c2h4)
        hot = np.maximum(t2, t3)
        thermal, discharge = np.maximum(hot, 0), np.minimum(discharge, np.maximum(by_h2, by_c2h2))
        pd = np.minimum(np.minimum(pd, by_h2), np.maximum(hot / -2, by_trace))
        odds = np.exp([pd, discharge, -arc, -thermal, t2 - thermal, t3 - thermal])
        discharges = odds[1] * odds[3:].sum(axis=0)
        odds[2] = discharges / (1 + odds[2])
        odds[1] = discharges - odds[2]
        return (odds / odds.sum(axis=0)).T

    def _layer(self, name: str, inputs: np.ndarray) -> np.ndarray:
        outputs = self.constants[name] @ inputs
        outputs += self.constants[f"{name}_bias"]
        return outputs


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
    values = np.random.default_rng(0).lognormal(4, 2, (BATCH, N_KEY_GASES))
    gases, onnx = values.astype(np.float32), graph.onnx()
    alternatives = {"ONNX Runtime": onnx, "NumPy": graph.numpy}
    for run in alternatives.values():
        np.testing.assert_allclose(run(gases), model.classify(values).probabilities, atol=1e-3)

    reading, one = tuple(values[0].tolist()), gases[:1]
    calls = [lambda: model.classify_one(reading), lambda: onnx(one)]
    ours, theirs = (1e6 * seconds for seconds in least_seconds(calls, number=100))
    yield Row("PNN and BPNN, one reading", "µs", ours, "ONNX Runtime", theirs, goal=4)

    with threadpool_limits(1):
        for name, run in alternatives.items():
            chunked = [np.split(gases, BATCH // chunk) for chunk in CHUNKS]
            calls = [lambda run=run, chunks=chunks: list(map(run, chunks)) for chunks in chunked]
            ours, *theirs = (1e6 * each / BATCH for each in least_seconds([lambda: model.classify(values), *calls]))
            yield Row("PNN and BPNN, a batch", "µs a reading", ours, name, min(theirs), goal=2)


if __name__ == "__main__":
    for row in rows():
        print(row)
