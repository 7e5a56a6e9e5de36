"""fp16, device maps and memory, as far as a CPU can show them."""

import gc
import weakref

import accelerate
import numpy as np
import pytest
import torch
from small_tuning import BAD, GOOD, PAIRS, count_vowels, logps, tune

from preflab import InputError, load_reward
from preflab.errors import InputWarning
from preflab.finetune import tuner
from preflab.lm import ModelPool, device_maps, pretrained
from preflab.lm.spec import ModelSpec
from preflab.nn import devices, loss_scaling
from preflab.protocols import Prompt
from preflab.rewards import TextRewardConfig, TextRewardFitter, text_reward, text_training

PROMPTS = [Prompt(messages=chat.messages, max_new_tokens=n + 2) for n, chat in enumerate(PAIRS.items[:4])]
OPTIONS = [[GOOD, BAD]] * 4
CHATS = [[*PROMPTS[0].messages, {"role": "assistant", "content": reply}] for reply in (GOOD, BAD)]


def fitter(model, **options):
    settings = {"batch_size": 2, "n_epochs": 3, "device": "cpu", "precision": "fp16"} | options
    return TextRewardFitter(model, PAIRS, TextRewardConfig(**settings))


def test_auto_is_fp16_only_for_a_language_model_on_a_gpu_without_bf16(monkeypatch):
    gpu, cpu = torch.device("cuda"), torch.device("cpu")
    monkeypatch.setattr(devices, "has_native_bf16", lambda _: False)
    assert [devices.pick_language_dtype("auto", x) for x in (gpu, cpu)] == [torch.float16, torch.float32]
    assert devices.pick_dtype("auto", gpu) == torch.float32
    with pytest.raises(InputError, match="not 'fp16'"):
        devices.pick_dtype("fp16", gpu)
    monkeypatch.setattr(devices, "has_native_bf16", lambda _: True)
    assert devices.pick_language_dtype("auto", gpu) == torch.bfloat16


def test_fp16_scores_as_fp32_does(small_model):
    half, full = (ModelPool(device="cpu", precision=x).open(small_model()) for x in ("fp16", "fp32"))
    assert half.backend.weights.network.dtype == torch.float16
    np.testing.assert_allclose(half.score(PROMPTS, OPTIONS), full.score(PROMPTS, OPTIONS), atol=0.02)


def test_fp16_keeps_gradients_that_would_vanish_unscaled(small_model, tmp_path, monkeypatch):
    def faint(left, right, preference):
        return 1e-6 * (right - left)

    def gain(folder):
        tune(folder, small_model(), loss=faint, precision="fp16", lora_rank=0, n_updates=3)
        return (logps(folder / "model") - logps(small_model())) @ [1, -1]

    assert gain(tmp_path / "scaled") > 1
    monkeypatch.setattr(loss_scaling, "FIRST_SCALE", 1.0)
    assert gain(tmp_path / "unscaled") == 0


def test_an_overflow_skips_its_update_and_a_run_resumes_in_any_precision(small_model, tmp_path, monkeypatch):
    monkeypatch.setattr(loss_scaling, "FIRST_SCALE", 2.0**21)
    options = {"algorithm": "sft", "checkpoint_interval": 4, "precision": "fp16", "heldout_share": 0}
    with pytest.warns(InputWarning, match=r"\d of 8 updates were skipped") as said:
        whole = tune(tmp_path / "whole", small_model(), **options)
    assert whole["train_loss"][-1] < whole["train_loss"][0]
    on_save = tuner.ProgressCallback.on_save

    def die_after(*args, **_):
        on_save(*args)
        raise KeyboardInterrupt

    for precision in ("fp16", "fp32"):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(tuner.ProgressCallback, "on_save", die_after)
            tune(tmp_path / precision, small_model(), **options)
    with pytest.warns(InputWarning, match=str(said.pop(InputWarning).message)):
        assert tune(tmp_path / "fp16", small_model(), **options) == whole
    with pytest.warns(InputWarning, match="skipped"):
        assert (
            len(tune(tmp_path / "fp32", small_model(), **options | {"precision": "fp32"})["train_loss"]) == 8
        )


def test_a_reward_trains_in_fp16_and_counts_its_overflows(small_model, monkeypatch):
    monkeypatch.setattr(loss_scaling, "FIRST_SCALE", 2.0**30)
    fitted = fitter(small_model(), n_epochs=6)
    with pytest.warns(InputWarning, match="of 24 updates were skipped"):
        fitted.fit()
    assert fitted.test().metrics["heldout_accuracy"] == 1
    monkeypatch.setattr(loss_scaling, "FIRST_SCALE", 2.0)
    with pytest.raises(InputError, match="overflow fp16 at any loss scale"):
        fitter(small_model(), loss=lambda left, right, _: (right - left).sqrt()).fit()


@pytest.mark.parametrize(("before", "after"), [("fp16", "fp16"), ("fp16", "fp32"), ("fp32", "fp16")])
def test_a_rewards_checkpoint_from_a_gpu_resumes_here(small_model, tmp_path, monkeypatch, before, after):
    def die(loop, done, _):
        if done == 6:
            raise KeyboardInterrupt

    monkeypatch.setattr(text_training, "CHECKPOINT_EVERY", 4)
    whole = fitter(small_model(), precision=before).fit()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(text_training.ResumableLoop, "draw", die)
        patch.setattr(torch.serialization, "location_tag", lambda _: "cuda:1")
        fitter(small_model(), precision=before).fit(tmp_path)
    with pytest.raises(RuntimeError, match="CUDA"):
        torch.load(tmp_path / "text_reward.pt")
    resumed = fitter(small_model(), precision=after).fit(tmp_path)
    assert resumed[:4] == whole[:4] and resumed == pytest.approx(whole, abs=0 if before == after else 0.01)


@pytest.mark.parametrize(("kind", "room"), [("llama", "150KB"), ("mixtral", "1KB"), ("t5", "1KB")])
def test_a_model_that_does_not_fit_answers_the_same_from_disk(small_model, tiny_model, kind, room):
    name = tiny_model(kind) if kind == "t5" else small_model(kind)
    whole = ModelPool(device="cpu", precision="fp32").open(name)
    with pytest.warns(InputWarning, match=r"\d+% of model .* does not fit on cpu"):
        spec = {"name": name, "device_map": "auto", "max_memory": {"cpu": room}}
        spread = ModelPool(device="cpu", precision="fp32").open(spec)
    assert "disk" in spread.backend.weights.network.hf_device_map.values()
    assert spread.generate(PROMPTS) == whole.generate(PROMPTS)
    np.testing.assert_allclose(spread.score(PROMPTS, OPTIONS), whole.score(PROMPTS, OPTIONS), atol=1e-4)


@pytest.fixture
def with_hooks(monkeypatch):
    """As over two GPUs, each layer gets a hook that moves its inputs. Here they all move to the CPU."""

    def load(*args, **options):
        network = pretrained.load_network(*args, **options)
        parts = ["model.embed_tokens", "model.layers.0", "model.layers.1", "model.norm", "model.rotary_emb"]
        places = dict.fromkeys([*parts, "lm_head"], torch.device("cpu"))
        return accelerate.dispatch_model(network, places, "cpu", skip_keys="cache", force_hooks=True)

    return lambda: [monkeypatch.setattr(module, "load_network", load) for module in (tuner, text_reward)]


@pytest.mark.parametrize(("algorithm", "lora_rank"), [("dpo", 8), ("rloo", 0)])
def test_tuning_is_the_same_under_a_device_map(small_model, tmp_path, with_hooks, algorithm, lora_rank):
    options = {"algorithm": algorithm, "lora_rank": lora_rank, "n_updates": 2, "reward": count_vowels}
    plain = tune(tmp_path / "plain", small_model(), **options)
    with_hooks()
    assert tune(tmp_path, {"name": small_model(), "device_map": "auto"}, **options) == plain


def test_a_reward_keeps_its_device_map(small_model, tmp_path, with_hooks):
    plain = fitter(small_model()).fit()
    with_hooks()
    fitted = fitter({"name": small_model(), "device_map": "auto", "max_memory": {"cpu": "1GB"}})
    assert fitted.fit() == plain
    fitted.reward_model.save(tmp_path)
    loaded = load_reward(tmp_path, precision="fp16")
    assert loaded.settings["model"]["device_map"] == "auto" and "max_memory" not in loaded.settings["model"]
    assert loaded.score(CHATS).tolist() == fitted.reward_model.score(CHATS).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device_map": "auto", "max_memory": {"cpu": "1KB"}}, "GB free"),
        ({"device_map": "auto", "max_memory": {"cuda:0": "1GB"}}, "names 'cuda:0', but it can use cpu"),
        ({"device_map": "auto", "max_memory": {"cpu": "lots"}}, "such as 20GB"),
        ({"max_memory": {"cpu": "1GB"}}, "give device_map"),
        ({"device_map": "balanced"}, "device_map cannot be used"),
    ],
)
def test_a_map_that_cannot_train_is_refused(small_model, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        tune(tmp_path, {"name": small_model(), **options})


def test_offloaded_layers_are_never_trained(small_model, monkeypatch):
    monkeypatch.setattr(pretrained, "_bytes_needed", lambda *_: 0)  # an estimate, which may fall short
    with pytest.raises(InputError, match="only what fits can be trained"):
        fitter({"name": small_model(), "device_map": "auto", "max_memory": {"cpu": "50KB"}})


def test_the_gpus_are_counted_together(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(device_maps, "free_memory", lambda _: 80 * 10**9)
    spec, gpu = (
        ModelSpec(name="large", device_map="auto", max_memory={"cuda:0": "70GB"}),
        torch.device("cuda"),
    )
    limits = pretrained._find_room(spec, 140e9, gpu, may_offload=False)
    assert device_maps.map_options(limits)["max_memory"] == {0: 70e9, 1: 72e9, "cpu": 72e9}
    with pytest.raises(InputError, match=r"needs 150\.0 GB, and cuda has 142\.0"):
        pretrained._find_room(spec, 150e9, gpu, may_offload=False)
    with pytest.raises(InputError, match=r"cuda has 80\.0 GB.*device_map: auto"):
        pretrained._find_room(ModelSpec(name="large"), 140e9, gpu, may_offload=True)


@pytest.mark.parametrize("algorithm", ["dpo", "rloo"])
def test_the_memory_of_a_finished_tuning_counts_as_free(small_model, tmp_path, monkeypatch, algorithm):
    """The machine has room for one copy of the model."""
    loaded, load = weakref.WeakSet(), pretrained.load_network
    monkeypatch.setattr(tuner, "load_network", lambda *args: loaded.add(x := load(*args)) or x)
    for module in (pretrained, device_maps):
        monkeypatch.setattr(module, "free_memory", lambda _: 0 if loaded else 10**9)
    gc.disable()
    try:
        tune(tmp_path, small_model(), algorithm=algorithm, reward=count_vowels, n_updates=1)
        assert ModelPool(device="cpu", precision="fp16").open(tmp_path / "model").generate(PROMPTS)
    finally:
        gc.enable()
    assert not loaded
