"""Turn a SmolLM2 checkpoint (safetensors) into the Q8_0 GGUF file that OpenVINO GenAI loads, without torch."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

_Q8 = gguf.GGMLQuantizationType.Q8_0


def write_gguf(checkpoint: Path, target: Path, on_progress: Callable[[float], None]) -> None:
    """Write the checkpoint folder's model to `target`. `on_progress` gets the share of the work in each step."""
    config = _read_json(checkpoint / "config.json")
    writer = gguf.GGUFWriter(target, "llama")
    _add_architecture(writer, config)
    _add_vocabulary(writer, checkpoint, config)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    tensors = _map_tensors(checkpoint / "model.safetensors")
    heads = {"q": config["num_attention_heads"], "k": config["num_key_value_heads"]}
    for name, bits in tensors.items():
        values = (bits.astype(np.uint32) << 16).view(np.float32)  # bfloat16 is the top half of a float32
        if rotary := re.search(r"\.([qk])_proj\.weight$", name):
            values = _interleave_rotary_halves(values, heads[rotary[1]])
        gguf_name = names.get_name(name, try_suffixes=(".weight",))
        if gguf_name is None:
            raise ValueError(f"{checkpoint} holds the tensor {name}, which a Llama model does not have.")
        if values.ndim == 1:
            writer.add_tensor(gguf_name, values)
        else:
            writer.add_tensor(gguf_name, gguf.quantize(values, _Q8), raw_dtype=_Q8)
        on_progress(1 / len(tensors))

    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def _map_tensors(path: Path) -> dict[str, NDArray[np.uint16]]:
    """Memory-map each tensor's raw bits. The safetensors package cannot hand bfloat16 to numpy."""
    with path.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(header_size))
    header.pop("__metadata__", None)
    tensors: dict[str, NDArray[np.uint16]] = {}
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            raise ValueError(f"{path} stores {name} as {entry['dtype']}; only BF16 checkpoints can be converted.")
        offset = 8 + header_size + entry["data_offsets"][0]
        tensors[name] = np.memmap(path, dtype=np.uint16, mode="r", offset=offset, shape=tuple(entry["shape"]))
    return tensors


def _interleave_rotary_halves(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Checkpoints keep each head's rotary pairs in two halves; GGUF keeps each pair side by side."""
    rows, columns = weights.shape
    return weights.reshape(heads, 2, rows // heads // 2, columns).swapaxes(1, 2).reshape(rows, columns)


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_vocab_size(config["vocab_size"])


def _add_vocabulary(writer: gguf.GGUFWriter, checkpoint: Path, config: dict[str, Any]) -> None:
    tokenizer = _read_json(checkpoint / "tokenizer.json")
    vocabulary: dict[str, int] = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(vocabulary, key=vocabulary.__getitem__)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_pad_token_id(config["pad_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_read_json(checkpoint / "tokenizer_config.json")["chat_template"])
