"""Fine-tuning, on tiny models with a planted preference."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from small_tuning import BAD, GOOD, PAIRS, count_vowels, logps, tune

from preflab.data.text.chats import Chat, Chats
from preflab.errors import InputError, InputWarning
from preflab.finetune import Tuner, TuningConfig
from preflab.finetune.online_trainers import estimate_advantages
from preflab.finetune.tuner import ProgressCallback
from preflab.nn import bradley_terry


@pytest.fixture(scope="module")
def supervised(small_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sft")
    tune(folder, small_model(), algorithm="sft")
    return folder / "model"


def test_sft_raises_the_chosen_reply(small_model, supervised):
    assert logps(supervised)[0] > logps(small_model())[0] + 1


@pytest.mark.parametrize("lora_rank", [8, 0])
def test_dpo_starts_at_ln_2_from_an_adapter_and_learns(supervised, tmp_path, lora_rank):
    flipped = Chats([Chat(chat.prompt, (BAD, GOOD)) for chat in PAIRS])
    curves = tune(tmp_path, supervised, flipped, lora_rank=lora_rank)
    assert curves["train_loss"][0] == pytest.approx(math.log(2), abs=1e-4)
    assert curves["heldout_accuracy"] == [1]
    gains = logps(tmp_path / "model") - logps(supervised)
    assert gains[1] > gains[0] + 1
    assert (tmp_path / "model/adapter_config.json").exists() == bool(lora_rank)


@pytest.mark.parametrize("kind", ["llama", "gpt2", "mistral"])
@pytest.mark.parametrize("algorithm", ["sft", "dpo", "simpo"])
def test_the_first_loss_is_the_formula_on_single_unpadded_chats(small_model, tmp_path, kind, algorithm):
    chats = Chats([PAIRS.items[0], Chat(PAIRS.items[2].prompt, ("f g h i j k", "l"))])
    options = {"nll_weight": 0.3, "beta": 2.0, "simpo_gamma": 0.7, "n_updates": 1, "heldout_share": 0}
    model = small_model(kind)
    curves = tune(tmp_path, model, chats, algorithm=algorithm, **options)
    plain = np.array([logps(model, chat) for chat in chats])
    lengths = np.array([[len(reply) + 1 + (kind == "gpt2") for reply in chat.replies] for chat in chats])
    nll = -plain[:, 0].sum() / lengths[:, 0].sum()
    margins = 2.0 * ((plain / lengths) @ [1, -1])
    expected = {
        "sft": nll,
        "dpo": math.log(2) + 0.3 * nll,
        "simpo": np.logaddexp(0, 0.7 - margins).mean() + 0.3 * nll,
    }
    if kind == "gpt2" and algorithm == "sft":  # its dropout is on
        assert curves["train_loss"][0] == pytest.approx(nll, rel=0.2)
    else:
        assert curves["train_loss"][0] == pytest.approx(expected[algorithm], abs=1e-3)
    if algorithm == "simpo":
        assert curves["train_margin"][0] == pytest.approx(margins.mean(), abs=1e-3)
        assert curves["train_rejected_logp"][0] == pytest.approx(plain[:, 1].mean(), abs=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "simpo", "beta": 2.0, "gradient_checkpointing": True},
        {"precision": "bf16", "gradient_accumulation_steps": 2},
        {"load_in_4bit": True, "precision": "bf16"},
        {"load_in_8bit": True},
    ],
    ids=["simpo", "bf16", "4bit", "8bit"],
)
@pytest.mark.filterwarnings("error:.*autograd kernel")
def test_pairs_move_the_policy(small_model, tmp_path, options):
    tune(tmp_path, small_model(), **options)
    gains = logps(tmp_path / "model") - logps(small_model())
    assert gains[0] > gains[1] + 1
    weights = load_file(tmp_path / "model/adapter_model.safetensors")
    assert {weight.dtype for weight in weights.values()} == {torch.float32}


def test_ipo_starts_at_a_quarter_and_settles_at_a_margin_of_one_half(small_model, tmp_path):
    curves = tune(tmp_path, small_model(), algorithm="ipo", n_updates=30, learning_rate=0.005)
    assert curves["train_loss"][0] == pytest.approx(0.25, abs=1e-4)
    assert curves["train_margin"][-1] == pytest.approx(0.5, abs=0.1)


def test_kto_raises_the_good_reply_and_lowers_the_bad_however_many_of_each(small_model, tmp_path):
    chats = [Chat(x.prompt, (x.replies[n % 5 == 0],), is_good=n % 5 > 0) for n, x in enumerate(PAIRS)]
    curves = tune(tmp_path, small_model(), Chats(chats), algorithm="kto", batch_size=10, heldout_share=0)
    assert curves["train_loss"][0] == pytest.approx(0.5, abs=1e-4)
    good, bad = logps(tmp_path / "model") - logps(small_model())
    assert good > 1 and bad < -1


def test_advantages_run_from_the_next_value_to_the_whole_return():
    rewards, values = torch.tensor([[0.0, -1, 4, 0]]), torch.tensor([[1.0, 2, 3, 0]])
    found = [estimate_advantages(rewards, values, x)[0].tolist() for x in (0, 0.5, 1)]
    assert found == [[1, 0, 1, 0], [1.25, 0.5, 1, 0], [2, 1, 1, 0]]


@pytest.mark.parametrize(("algorithm", "lora_rank"), [("rloo", 8), ("rloo", 0), ("grpo", 8), ("ppo", 0)])
def test_sampling_climbs_the_reward_from_a_kl_of_zero(supervised, tmp_path, algorithm, lora_rank):
    options = {"n_updates": 25, "num_generations": 16, "beta": 0.01, "lora_rank": lora_rank}
    curves = tune(tmp_path, supervised, reward=count_vowels, algorithm=algorithm, **options)
    assert curves["train_kl"][0] == pytest.approx(0, abs=1e-4)
    assert curves["train_kl"][-1] > 0.05
    assert curves["heldout_reward"][0] > curves["train_reward"][0] + 0.4


@pytest.mark.parametrize(
    ("algorithm", "lora_rank", "last_saved"), [("dpo", 8, 3), ("dpo", 0, 7), ("rloo", 8, 3), ("ppo", 8, 3)]
)
def test_a_killed_run_resumes_to_the_same_result(
    supervised, tmp_path, monkeypatch, algorithm, lora_rank, last_saved
):
    options = {"algorithm": algorithm, "lora_rank": lora_rank, "n_updates": 7, "checkpoint_interval": 3}
    options |= {"reward": count_vowels, "num_iterations": 3}
    whole = tune(tmp_path / "whole", supervised, **options)
    on_save, saves = ProgressCallback.on_save, []

    def die_while_saving(self, args, state, control, **_):
        if state.global_step <= last_saved:
            on_save(self, args, state, control)
        if state.global_step > last_saved or state.global_step == 7:
            raise KeyboardInterrupt

    monkeypatch.setattr(ProgressCallback, "on_save", die_while_saving)
    with pytest.raises(KeyboardInterrupt):
        tune(tmp_path, supervised, **options)
    monkeypatch.setattr(
        ProgressCallback, "on_save", lambda *args, **_: saves.append(args[2].global_step) or on_save(*args)
    )
    assert tune(tmp_path, supervised, **options) == whole
    assert saves == [step for step in (6, 7) if step > last_saved]
    names = sorted(path.name for path in (tmp_path / "checkpoints").iterdir())
    assert names == ["checkpoint-3", "checkpoint-6", "checkpoint-7"]
    for file in (tmp_path / "whole/model").iterdir():
        assert (tmp_path / "model" / file.name).read_bytes() == file.read_bytes()
        assert (tmp_path / "checkpoints/checkpoint-7" / file.name).read_bytes() == file.read_bytes()


def test_an_adapter_names_its_base_from_anywhere(small_model, tmp_path, monkeypatch):
    monkeypatch.chdir(Path(small_model()).parent)
    tune(tmp_path, Path(small_model()).name, n_updates=1)
    config = json.loads((tmp_path / "model/adapter_config.json").read_text())
    assert config["base_model_name_or_path"] == small_model()


def test_a_loss_that_is_not_finite_stops_the_run(small_model, tmp_path):
    with pytest.raises(InputError, match=r"The loss became .* at update \d.*learning_rate"):
        tune(tmp_path, small_model(), learning_rate=1e30)
    with pytest.raises(InputError, match="finite number"):
        tune(tmp_path, small_model(), algorithm="rloo", reward=lambda chats: [math.nan] * len(chats))
    assert not (tmp_path / "model").exists()


def test_budgets_and_losses_are_counted(small_model):
    long = Chat(PAIRS.items[0].prompt, ("a", "b" * 99))
    tuner = Tuner(small_model(), Chats([*PAIRS, long]), TuningConfig(n_pairs=5, max_length=64))
    assert (len(tuner.train), len(tuner.heldout)) == (5, 1)
    assert "too long for max_length 64 (1)" in tuner.describe()
    assert "leaves 4 unused" in tuner.describe()
    with pytest.raises(InputError, match=r"nothing is left.*too long"):
        Tuner(small_model(), Chats([long]), TuningConfig(max_length=64))
    with pytest.warns(InputWarning, match="only 9"):
        Tuner(small_model(), PAIRS, TuningConfig(n_pairs=50))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lora_rank": 0, "load_in_4bit": True}, "lora_rank"),
        ({"beta": 0}, "beta"),
        ({"n_updates": 0}, "n_updates"),
        ({"algorithm": "orpo"}, "unknown"),
        ({"algorithm": "rloo"}, "reward_model_path"),
        ({"algorithm": "kto"}, "kto needs labels that rate"),
        ({"algorithm": "ppo", "checkpoint_interval": 5}, "multiple of num_iterations"),
    ],
)
def test_bad_settings_are_refused(small_model, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        tune(tmp_path, small_model(), **options)


def test_a_loss_gets_the_scaled_log_ratios_and_decides_what_is_learned(small_model, tmp_path):
    leads = []

    def contrary(left, right, preference):
        leads.append((left - right).mean().item())
        return bradley_terry(right, left, preference)

    curves = tune(tmp_path, small_model(), loss=contrary, heldout_share=0)
    assert leads[-8:] == pytest.approx(curves["train_margin"], abs=1e-5)
    gains = logps(tmp_path / "model") - logps(small_model())
    assert gains[1] > gains[0] + 1
    with pytest.raises(InputError, match="sft would ignore it"):
        TuningConfig(algorithm="sft", loss="ipo")
