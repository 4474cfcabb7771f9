"""Turn a Q8_0 GGUF file into an OpenVINO folder, which loads several times faster and in less memory."""

import gc
from collections.abc import Callable
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import openvino_genai as genai

from .catalog import OPENVINO_MODEL_FILE


def export_openvino(gguf_file: Path, on_progress: Callable[[float], None]) -> None:
    """Replace `gguf_file` with OpenVINO's files. `on_progress` gets the share of the work in each step."""
    folder = gguf_file.parent
    scratch = folder / "scratch"
    scratch.mkdir()
    source = gguf_file.rename(scratch / gguf_file.name)

    # OpenVINO GenAI converts a GGUF file only as a side effect of loading it, and saves the result beside it.
    genai.ContinuousBatchingPipeline(source, genai.SchedulerConfig(), "CPU", {"enable_save_ov_model": True})
    on_progress(0.6)
    genai.Tokenizer(source, enable_save_ov_model=True)
    source.unlink()
    for file in scratch.glob("openvino_*tokenizer.*"):
        file.rename(folder / file.name)
    on_progress(0.2)

    _save_with_signed_weights(scratch / OPENVINO_MODEL_FILE, folder / OPENVINO_MODEL_FILE)
    gc.collect()  # Windows cannot delete the weights while a model still maps them.
    for file in list(scratch.iterdir()):
        file.unlink()
    scratch.rmdir()
    on_progress(0.2)


def _save_with_signed_weights(source: Path, target: Path) -> None:
    """Store each weight as a signed byte, in place of an unsigned one from which 128 is subtracted on every use.

    The values are the same. CPUs without VNNI generate faster at small batch sizes; with VNNI, OpenVINO runs both
    forms on the same kernel.
    """
    model = ov.Core().read_model(source)
    for node in model.get_ordered_ops():
        if node.get_type_name() != "Subtract":
            continue
        weights, offset = (_unsigned_bytes(node.input_value(index).get_node()) for index in (0, 1))
        if weights is not None and offset is not None and (offset == 128).all():
            signed = ops.constant((weights ^ 128).view(np.int8))
            node.output(0).replace(ops.convert(signed, node.get_element_type()).output(0))
    ov.save_model(model, target, compress_to_fp16=False)


def _unsigned_bytes(node: ov.Node) -> np.ndarray | None:
    """The content of the constant that `node` widens from unsigned bytes, if that is what it does."""
    if node.get_type_name() != "Convert":
        return None
    constant = node.input_value(0).get_node()
    if constant.get_type_name() != "Constant" or constant.get_element_type() != ov.Type.u8:
        return None
    return np.asarray(constant.data)
