"""A trained network as an ONNX file, checked against PyTorch before it is kept."""

import json
import warnings
from dataclasses import asdict
from io import BytesIO
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from fundusreg.arrays import Array
from fundusreg.io.atomic import atomic_file
from fundusreg.networks.model import FORMAT_VERSION, METADATA_KEY
from fundusreg.training.settings import Settings

_AGREEMENT = 2e-3


def export(
    model: nn.Module, examples: Tensor, settings: Settings, scale: Array, path: Path
) -> None:
    """Write the network with its settings. A segmenter's logits become probabilities."""
    if settings.network.segments:
        model = nn.Sequential(model, nn.Sigmoid())
    model.eval()
    stream = BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            model,
            (examples[:1],),
            stream,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=["answer"],
            dynamic_axes={"images": {0: "batch"}, "answer": {0: "batch"}},
            opset_version=17,
            dynamo=False,
        )
        expected = model(examples).numpy()
    graph = onnx.load_from_string(stream.getvalue())
    facts = {"version": FORMAT_VERSION, **asdict(settings), "scale": scale.tolist()}
    onnx.helper.set_model_props(graph, {METADATA_KEY: json.dumps(facts)})
    data = graph.SerializeToString()
    session = onnxruntime.InferenceSession(data, providers=["CPUExecutionProvider"])
    answer = session.run(None, {"images": examples.numpy()})[0]
    # The median over examples, since a near tie in a vote may fall either way.
    gap = np.median(np.abs(answer - expected).reshape(len(answer), -1).max(axis=1))
    if not gap < _AGREEMENT:
        raise RuntimeError(f"The ONNX export of {settings.network} differs from PyTorch by {gap}.")
    with atomic_file(path) as draft:
        draft.write_bytes(data)
