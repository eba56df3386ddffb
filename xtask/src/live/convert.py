"""Write a SmolLM2 checkpoint as an 8-bit GGUF file: convert.py CHECKPOINT_FOLDER OUTPUT

llama.cpp's own converter needs PyTorch, which is larger than the model.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (teaches numpy the bfloat16 of the weights)
import numpy
from safetensors import safe_open


def describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    settings = {
        writer.add_block_count: "num_hidden_layers",
        writer.add_context_length: "max_position_embeddings",
        writer.add_embedding_length: "hidden_size",
        writer.add_feed_forward_length: "intermediate_size",
        writer.add_head_count: "num_attention_heads",
        writer.add_head_count_kv: "num_key_value_heads",
        writer.add_layer_norm_rms_eps: "rms_norm_eps",
        writer.add_rope_freq_base: "rope_theta",
    }
    for add, key in settings.items():
        add(config[key])


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    texts, _, kinds = zip(*gguf.BpeVocab(folder).all_tokens())
    added = json.loads((folder / "tokenizer.json").read_bytes())["added_tokens"]
    control = {token["id"] for token in added if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(texts)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if id in control else gguf.TokenType.NORMAL for id in range(len(kinds))]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def pair_rotary_rows(weights: numpy.ndarray, head_size: int) -> numpy.ndarray:
    """A checkpoint rotates row i of a head with row i + head_size / 2; llama.cpp rotates neighbours."""
    within_head = numpy.arange(head_size).reshape(2, -1).T.ravel()
    head_starts = numpy.arange(0, len(weights), head_size)
    return weights[numpy.add.outer(head_starts, within_head).ravel()]


def add_weights(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with safe_open(folder / "model.safetensors", "numpy") as checkpoint:
        for key in checkpoint.keys():  # noqa: SIM118 (it is no dict, and cannot be iterated)
            name = names[key.removesuffix(".weight")]
            weights = checkpoint.get_tensor(key).astype(numpy.float32)
            if name.endswith(("attn_q", "attn_k")):
                weights = pair_rotary_rows(weights, config["hidden_size"] // config["num_attention_heads"])
            if weights.ndim == 1:
                writer.add_tensor(f"{name}.weight", weights)
            else:
                packing = gguf.GGMLQuantizationType.Q8_0
                writer.add_tensor(f"{name}.weight", gguf.quantize(weights, packing), raw_dtype=packing)


def main(folder: Path, output: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    # A run that is cut short must not leave a file that passes for the model.
    partial = output.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    describe(writer, config)
    add_tokenizer(writer, folder)
    add_weights(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.rename(output)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
