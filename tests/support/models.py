"""Tiny model files, so that tests of models need no training."""

import msgspec
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from physio_stream.models.card import METADATA_KEY, OUTPUT_NAME, Card, FeatureInput, SeriesInput


def feature_card(name="tiny", task="stress", features=("hr_mean_bpm",), **fields):
    """A card with one input of features from beats; `fields` replace any of its others."""
    inputs = (FeatureInput("features", 60, tuple(features)),)
    defaults = {"priority": 0, "signals": ("beats",), "inputs": inputs, "labels": ("no", "yes")}
    return Card(name=name, task=task, **defaults | fields)


def write_model(folder, card=None, *, weight=0.01, metadata=None):
    """Write `folder/NAME.onnx`. Label k's logit is k * weight * the sum of its inputs' means.

    NaN inputs count as 0. `metadata` replaces the card in the file, to make a faulty one.
    """
    card = card or feature_card()
    inputs, nodes = [], []
    for spec in card.inputs:
        name = spec.name
        shape = (2, spec.steps) if isinstance(spec, SeriesInput) else (len(spec.features),)
        inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *shape]))
        nodes += [
            helper.make_node("Flatten", [name], [f"{name}.flat"]),
            helper.make_node("IsNaN", [f"{name}.flat"], [f"{name}.nan"]),
            helper.make_node("Where", [f"{name}.nan", "zero", f"{name}.flat"], [f"{name}.full"]),
            helper.make_node("ReduceMean", [f"{name}.full"], [f"{name}.mean"], axes=[1]),
        ]
    nodes += [
        helper.make_node("Sum", [f"{spec.name}.mean" for spec in card.inputs], ["total"]),
        helper.make_node("Mul", ["total", "weights"], ["logits"]),
        helper.make_node("Softmax", ["logits"], [OUTPUT_NAME]),
    ]
    labels = len(card.labels)
    constants = [
        numpy_helper.from_array(np.zeros(1, np.float32), "zero"),
        numpy_helper.from_array(np.float32(weight * np.arange(labels)), "weights"),
    ]
    output = helper.make_tensor_value_info(OUTPUT_NAME, TensorProto.FLOAT, ["batch", labels])
    graph = helper.make_graph(nodes, card.name, inputs, [output], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    if metadata is None:
        metadata = {METADATA_KEY: msgspec.json.encode(card).decode()}
    helper.set_model_props(model, metadata)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{card.name}.onnx"
    onnx.save(model, path)
    return path
