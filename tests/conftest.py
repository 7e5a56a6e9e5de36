import gc
import os
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import settings
from programs import report_skipped
from small_models import small_model  # noqa: F401

from preflab.data import Episode, Episodes

os.environ.setdefault("MPLBACKEND", "agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
gc.set_threshold(20_000)  # as in the runner's kernels


def pytest_collection_modifyitems(items):
    """Files of few tests run notebooks. They come first, so that no worker is left alone with one."""
    sizes = Counter(item.path for item in items)
    items.sort(key=lambda item: sizes[item.path])
    gc.freeze()  # opening a model collects garbage, which would go through all that is imported


def pytest_unconfigure(config):
    """After pytest's own summary, so that these are the last lines."""
    if terminal := config.pluginmanager.get_plugin("terminalreporter"):
        for line in report_skipped(terminal.stats.get("skipped", [])):
            terminal.write_line(line, yellow=True)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(
            f"The public data is not in {folder}.\nTo run them, put it there, as CONTRIBUTING.md lists it."
        )
    return folder


@pytest.fixture(scope="session")
def make_episodes():
    """Random episodes whose reward is the first observation minus the first action. Odd ones time out."""

    def make(n_episodes=20, length=30, seed=0):
        rng = np.random.default_rng(seed)
        is_last = np.arange(length) == length - 1
        episodes = []
        for index in range(n_episodes):
            observations = rng.normal(size=(length + 1, 3)).astype(np.float32)
            actions = rng.uniform(-1, 1, size=(length, 2)).astype(np.float32)
            episodes.append(
                Episode(
                    observations=observations,
                    actions=actions,
                    rewards=(observations[:-1, 0] - actions[:, 0]).astype(np.float64),
                    terminations=is_last & (index % 2 == 0),
                    truncations=is_last & (index % 2 == 1),
                    seed=index,
                )
            )
        return Episodes(episodes, spaces.Box(-np.inf, np.inf, (3,)), spaces.Box(-1, 1, (2,)))

    return make


def _member_pairs(stack, index, network, part):
    """The matching `data` or `grad` of one member of a StackedMLP and of a plain network."""
    linears = [layer for layer in network if hasattr(layer, "weight")]
    for (weight, bias), linear in zip(stack.layers, linears, strict=True):
        # IQL's V is stacked with the critics, and has unused rows for the action.
        yield getattr(weight, part)[index, : linear.in_features].T, getattr(linear.weight, part)
        yield getattr(bias, part)[index, 0], getattr(linear.bias, part)


@pytest.fixture
def copy_member():
    def copy(stack, index, network):
        for ours, theirs in _member_pairs(stack, index, network, "data"):
            theirs.copy_(ours)

    return copy


@pytest.fixture
def assert_same_member():
    def check(stack, index, network, part):
        for ours, theirs in _member_pairs(stack, index, network, part):
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)

    return check


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a real architecture with a few random weights: "llama" (it chats), "gpt2" or "t5"."""

    @cache
    def make(kind="llama", seed=0):
        import torch
        import transformers as hf

        source = "google/flan-t5-small" if kind == "t5" else "HuggingFaceTB/SmolLM2-135M-Instruct"
        tokenizer = hf.AutoTokenizer.from_pretrained(source)
        if kind == "gpt2":  # as in GPT-2 itself
            tokenizer.chat_template = tokenizer.pad_token = None
        common = {
            f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("bos", "eos", "pad")
        }
        common |= {"vocab_size": len(tokenizer), "num_hidden_layers": 2, "num_attention_heads": 2}
        common |= {"hidden_size": 16, "initializer_range": 0.3}
        torch.manual_seed(seed)
        if kind == "t5":
            config = hf.T5Config(d_kv=8, d_ff=32, num_decoder_layers=2, decoder_start_token_id=0, **common)
            network = hf.T5ForConditionalGeneration(config)
        elif kind == "gpt2":
            network = hf.GPT2LMHeadModel(hf.GPT2Config(**common))
        else:
            network = hf.LlamaForCausalLM(
                hf.LlamaConfig(intermediate_size=32, num_key_value_heads=1, **common)
            )
        folder = tmp_path_factory.mktemp(kind)
        network.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return str(folder)

    return make
