"""llama.cpp computes from a converted checkpoint what the Llama architecture says it should."""

import json
import os
import string
import subprocess
import sys
import urllib.request
from contextlib import contextmanager

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy import special

from delphi_core.providers.local.convert import convert

TOKENS = [*string.ascii_letters, *string.digits, "ab", "<|end|>"]
WIDTH, HEADS, SHARED_HEADS, LAYERS = 64, 4, 2, 2
# Not a whole number of quantisation blocks, so that one matrix a layer stays unquantised.
INNER_WIDTH = 80
# Far from the usual values, so that a setting that is left behind shows.
THETA, EPSILON = 50.0, 0.25
PROMPT = np.random.default_rng(0).integers(0, 62, 24).tolist()
KEY = "for-this-test"


def random_weights(head_size, is_tied):
    rng = np.random.default_rng(1)
    layer = {
        "input_layernorm": (WIDTH,),
        "self_attn.q_proj": (HEADS * head_size, WIDTH),
        "self_attn.k_proj": (SHARED_HEADS * head_size, WIDTH),
        "self_attn.v_proj": (SHARED_HEADS * head_size, WIDTH),
        "self_attn.o_proj": (WIDTH, HEADS * head_size),
        "post_attention_layernorm": (WIDTH,),
        "mlp.gate_proj": (INNER_WIDTH, WIDTH),
        "mlp.up_proj": (INNER_WIDTH, WIDTH),
        "mlp.down_proj": (WIDTH, INNER_WIDTH),
    }
    shapes = {f"model.layers.{n}.{name}": layer[name] for n in range(LAYERS) for name in layer}
    shapes |= {"model.embed_tokens": (len(TOKENS), WIDTH), "model.norm": (WIDTH,)}
    if not is_tied:
        shapes["lm_head"] = (len(TOKENS), WIDTH)

    def draw(shape):
        if len(shape) == 1:
            return rng.uniform(0.5, 2, shape)
        return rng.normal(0, 1.5 / np.sqrt(shape[1]), shape)

    return {f"{name}.weight": draw(s).astype(ml_dtypes.bfloat16) for name, s in shapes.items()}


def write_checkpoint(folder, weights, settings):
    """Two shards, laid out as the Hugging Face hub has them."""
    config = {
        "model_type": "llama",
        "vocab_size": len(TOKENS),
        "hidden_size": WIDTH,
        "intermediate_size": INNER_WIDTH,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "num_key_value_heads": SHARED_HEADS,
        "max_position_embeddings": 256,
        "rms_norm_eps": EPSILON,
        "bos_token_id": len(TOKENS) - 1,
        "eos_token_id": len(TOKENS) - 1,
    }
    vocabulary = {text: index for index, text in enumerate(TOKENS[:-1])}
    tokenizer = {
        "pre_tokenizer": {"type": "ByteLevel"},
        "model": {"type": "BPE", "vocab": vocabulary, "merges": ["a b"]},
        "added_tokens": [{"id": len(TOKENS) - 1, "content": TOKENS[-1], "special": True}],
    }
    (folder / "config.json").write_text(json.dumps(config | settings))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    for shard in (0, 1):
        save_file(dict(list(weights.items())[shard::2]), folder / f"model-{shard}.safetensors")


def rotated(heads):
    """Rotary positions at [head, position, channel]. The hub pairs the two halves of a head."""
    first, second = np.split(heads, 2, axis=-1)
    _, positions, pairs = first.shape
    angles = np.outer(np.arange(positions), THETA ** (-np.arange(pairs) / pairs))
    turned = (first + 1j * second) * np.exp(1j * angles)
    return np.concatenate([turned.real, turned.imag], axis=-1)


def forward_pass(weights, prompt):
    """The log-probabilities of the next token, after each position of the prompt."""
    tensors = {name.removesuffix(".weight"): w.astype(float) for name, w in weights.items()}

    def normalised(x, name):
        return x / np.sqrt((x**2).mean(axis=-1, keepdims=True) + EPSILON) * tensors[name]

    def by_head(x, name, count):
        heads = (x @ tensors[name].T).reshape(len(prompt), count, -1).swapaxes(0, 1)
        return heads.repeat(HEADS // count, axis=0)

    state = tensors["model.embed_tokens"][prompt]
    for layer in (f"model.layers.{n}" for n in range(LAYERS)):
        x = normalised(state, f"{layer}.input_layernorm")
        queries = rotated(by_head(x, f"{layer}.self_attn.q_proj", HEADS))
        keys = rotated(by_head(x, f"{layer}.self_attn.k_proj", SHARED_HEADS))
        values = by_head(x, f"{layer}.self_attn.v_proj", SHARED_HEADS)
        scores = queries @ keys.swapaxes(1, 2) / np.sqrt(keys.shape[-1])
        attention = special.softmax(np.where(np.tri(len(prompt)), scores, -np.inf), axis=-1)
        state = state + np.hstack(attention @ values) @ tensors[f"{layer}.self_attn.o_proj"].T

        x = normalised(state, f"{layer}.post_attention_layernorm")
        gate, up = (x @ tensors[f"{layer}.mlp.{name}_proj"].T for name in ("gate", "up"))
        state = state + (gate * special.expit(gate) * up) @ tensors[f"{layer}.mlp.down_proj"].T
    head = tensors.get("lm_head", tensors["model.embed_tokens"])
    return special.log_softmax(normalised(state, "model.norm") @ head.T, axis=-1)


@contextmanager
def embedded_server(gguf):
    module = "delphi_core.providers.local.server"
    with subprocess.Popen(
        [sys.executable, "-m", module, gguf, "256", "1", "SERVER_KEY"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"SERVER_KEY": KEY, "OMP_WAIT_POLICY": "passive"},
    ) as process:
        address = process.stdout.readline().strip()
        assert address, "llama.cpp did not load the file"

        def post(route, **body):
            headers = {"Authorization": f"Bearer {KEY}"}
            request = urllib.request.Request(address + route, json.dumps(body).encode(), headers)
            with urllib.request.urlopen(request, timeout=60) as response:
                return json.load(response)

        yield post


def next_token(post, prompt):
    reply = post("/completion", prompt=prompt, n_predict=1, n_probs=len(TOKENS), temperature=0)
    found = {
        one["id"]: one["logprob"] for one in reply["completion_probabilities"][0]["top_logprobs"]
    }
    return [found[token] for token in range(len(TOKENS))]


@pytest.mark.parametrize(
    ("settings", "is_tied"),
    [
        ({"rope_theta": THETA}, False),
        ({"rope_parameters": {"rope_theta": THETA}, "head_dim": 32}, True),
    ],
    ids=["own output layer", "tied embeddings and wide heads"],
)
def test_a_converted_model_predicts_what_its_checkpoint_does(tmp_path, settings, is_tied):
    weights = random_weights(settings.get("head_dim", WIDTH // HEADS), is_tied)
    write_checkpoint(tmp_path, weights, settings)
    convert(tmp_path, tmp_path / "tiny.gguf")

    with embedded_server(tmp_path / "tiny.gguf") as post:
        found = [next_token(post, PROMPT[: end + 1]) for end in range(len(PROMPT))]
        tokens = post("/tokenize", content="cabZ<|end|>")["tokens"]

    error = np.sqrt(np.mean((found - forward_pass(weights, PROMPT)) ** 2))
    # Rounding to 8 bits gives about 0.1, and one norm in reverse order 0.8.
    assert error < 0.3
    assert [TOKENS[token] for token in tokens] == ["c", "ab", "Z", "<|end|>"]
