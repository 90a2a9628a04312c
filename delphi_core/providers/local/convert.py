"""Converts a Llama-architecture safetensors checkpoint to an 8-bit GGUF file, without torch."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  # teaches numpy the bfloat16 that most checkpoints use
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from delphi_core.errors import BadInput

_QUANTISATION = gguf.GGMLQuantizationType.Q8_0
_QUANTISATION_BLOCK = 32
# llama.cpp's names for pre-tokenizers, by the steps that tokenizer.json lists.
_PRE_TOKENIZERS = {("Digits", "ByteLevel"): "smollm", ("ByteLevel",): "gpt-2"}


def unsupported(folder: Path) -> str | None:
    """Say what in a checkpoint's settings the converter cannot carry over, if anything."""
    for needed in ("config.json", "tokenizer.json"):
        if not (folder / needed).is_file():
            return f"it has no {needed}"
    config, tokenizer = _settings(folder)
    if config.get("model_type") != "llama":
        return f"its architecture is {config.get('model_type')}, not llama"
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    if rope.get("rope_type", rope.get("type", "default")) != "default":
        return "it scales its rotary embeddings"
    if _pre_tokenizer(tokenizer) is None:
        return "its tokenizer is not byte-level BPE of the GPT-2 or SmolLM kind"
    return None


def convert(folder: Path, target: Path) -> None:
    config, tokenizer = _settings(folder)
    writer = gguf.GGUFWriter(target, "llama", use_temp_file=True)
    _add_architecture(writer, config)
    _add_vocabulary(writer, tokenizer, config["vocab_size"])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)
    for name, weights in _tensors(folder, config):
        if weights.ndim == 2 and weights.shape[1] % _QUANTISATION_BLOCK == 0:
            quantised = gguf.quants.quantize(weights, _QUANTISATION)
            writer.add_tensor(name, quantised, raw_dtype=_QUANTISATION)
        else:
            writer.add_tensor(name, weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _settings(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    config = json.loads((folder / "config.json").read_bytes())
    config.setdefault("num_key_value_heads", config.get("num_attention_heads"))
    return config, json.loads((folder / "tokenizer.json").read_bytes())


def _pre_tokenizer(tokenizer: dict[str, Any]) -> str | None:
    declared = tokenizer.get("pre_tokenizer") or {}
    steps = tuple(step.get("type") for step in declared.get("pretokenizers", [declared]))
    return _PRE_TOKENIZERS.get(steps) if tokenizer["model"]["type"] == "BPE" else None


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    head_size = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base((config.get("rope_parameters") or config).get("rope_theta", 10_000))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)


def _add_vocabulary(writer: gguf.GGUFWriter, tokenizer: dict[str, Any], size: int) -> None:
    tokens = [f"[PAD{index}]" for index in range(size)]
    kinds = [gguf.TokenType.UNUSED] * size
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index], kinds[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]], kinds[added["id"]] = added["content"], kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(str(_pre_tokenizer(tokenizer)))
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)


def _tensors(folder: Path, config: dict[str, Any]) -> Iterator[tuple[str, NDArray[np.float32]]]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for shard in sorted(folder.glob("model*.safetensors")):
        with safe_open(shard, framework="numpy") as tensors:
            for source_name in tensors.keys():  # noqa: SIM118  # not iterable itself
                name = names.get_name(source_name, try_suffixes=(".weight", ".bias"))
                if name is None:
                    raise BadInput(
                        f"{shard}: the converter does not know the tensor {source_name}."
                    )
                weights = tensors.get_tensor(source_name).astype(np.float32)
                if heads := rotated.get(source_name.split(".")[-2]):
                    # The hub keeps each head's rotary pairs in two halves; llama.cpp interleaves.
                    halves = weights.reshape(heads, 2, -1, *weights.shape[1:])
                    weights = halves.swapaxes(1, 2).reshape(weights.shape)
                yield name, weights
