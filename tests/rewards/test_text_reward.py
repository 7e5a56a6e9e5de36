"""The reward for replies, on tiny models with a planted preference."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from preflab import Episode, InputError, load_reward
from preflab.data import Label, Labels, Message, Query, Segment
from preflab.data.text.chats import Chat, Chats
from preflab.errors import InputWarning
from preflab.protocols import RewardModel
from preflab.rewards import Comparisons, TextRewardConfig, TextRewardFitter, load_chat_reward, text_training
from preflab.rewards.text_training import TextHeldOut


def planted(count=200, shuffled=False):
    """The better reply is the one made of vowels, whatever its length."""
    rng, items = np.random.default_rng(0), []
    for number in range(count):
        replies = ["".join(rng.choice(list(letters), rng.integers(2, 9))) for letters in ("aeiou", "klmnp")]
        order = -1 if shuffled and rng.random() < 0.5 else 1
        items.append(Chat((Message("user", str(number)),), tuple(replies[::order])))
    return Chats(items)


def fitter(model, pairs=None, test=None, **options):
    settings = {"learning_rate": 0.01, "heldout_share": 0.5, "precision": "fp32", "device": "cpu"} | options
    return TextRewardFitter(model, pairs or planted(), TextRewardConfig(**settings), test)


def chat(prompt, reply):
    return [{"role": "user", "content": prompt}, {"role": "assistant", "content": reply}]


@pytest.mark.parametrize(
    ("kind", "options"),
    [("llama", {}), ("gpt2", {"lora_rank": 0}), ("llama", {"load_in_4bit": True, "precision": "bf16"})],
)
@pytest.mark.filterwarnings("error:.*autograd kernel")
def test_it_recovers_the_preference_and_survives_saving(small_model, tmp_path, kind, options):
    fitted = fitter(small_model(kind), **options)
    assert fitted.fit()[0] == pytest.approx(np.log(2))
    assert fitted.test().metrics["heldout_accuracy"] > 0.9
    fitted.reward_model.save(tmp_path / "reward")
    precision = options.get("precision", "fp32")
    loaded = load_reward(tmp_path / "reward", precision=precision)
    chats = [chat("1", "aeio"), chat("a longer prompt", "k"), chat("2", ""), chat("3", "a<end>")]
    assert loaded.score(chats).tolist() == fitted.reward_model.score(chats).tolist()
    singles = [loaded.score([one])[0] for one in chats]
    assert loaded.score(chats) == pytest.approx(singles, abs=1e-4 if precision == "fp32" else 0.1)


def test_shuffled_labels_teach_nothing(small_model):
    fitted = fitter(small_model(), planted(shuffled=True))
    fitted.fit()
    assert 0.35 < fitted.test().metrics["heldout_accuracy"] < 0.65


def test_n_pairs_draws_from_the_training_pairs_and_leaves_the_test_whole(small_model):
    whole, few = (fitter(small_model(), planted(40), n_pairs=count) for count in (None, 5))
    assert len(few.train) == 5 and set(few.train) < set(whole.train) and few.heldout == whole.heldout
    assert few.train != [pair for pair in planted(40) if pair in whole.train][:5]


def test_a_reply_is_a_step_and_overlong_chats_are_counted(small_model):
    fitted = fitter(small_model(), planted(20), max_length=64)
    fitted.fit()
    model, ends = fitted.reward_model, {"terminations": np.arange(2) == 1, "truncations": np.zeros(2, bool)}
    assert isinstance(model, RewardModel)
    rewards = model.predict([Episode(observations=["1", "2", ""], actions=["ae", "kl"], **ends)])
    assert (
        rewards.tolist()
        == model.score([chat("1", "ae"), chat("1", "ae") + chat("2", "kl")])[:, None].tolist()
    )
    with pytest.raises(InputError, match="are text"):
        model.predict([Episode(observations=np.zeros((3, 1)), actions=np.zeros(2), **ends)])
    with pytest.warns(InputWarning, match="1 prompts were too long.* 1 replies were too long"):
        assert np.isfinite(model.score([chat("1" * 99, "a"), chat("1", "a" * 99)])).all()


def test_fitting_resumes_to_the_same_result(small_model, tmp_path, monkeypatch):
    monkeypatch.setattr(text_training, "CHECKPOINT_EVERY", 3)
    whole, stopped, resumed = (fitter(small_model(), planted(80)) for _ in range(3))
    losses, calls, allowed = whole.fit(), [], [None] * 4
    stopped.reward_model.register_forward_hook(lambda *_: allowed.pop())
    with pytest.raises(IndexError):
        stopped.fit(tmp_path)
    resumed.reward_model.register_forward_hook(lambda *_: calls.append(1))
    assert resumed.fit(tmp_path) == losses
    assert (len(losses), len(calls)) == (5, 2)
    assert resumed.test().rewards.tolist() == whole.test().rewards.tolist()


def test_bad_input_is_refused(small_model, tmp_path):
    with pytest.raises(InputError, match="share 5 prompts"):
        fitter(small_model(), test=planted(5))
    fitter(small_model(), planted(5)).reward_model.save(tmp_path / "reward")
    file = tmp_path / "reward/config.json"
    config = json.loads(file.read_text())
    for change, message in [
        ({"version": 2}, "Upgrade"),
        ({"settings": config["settings"] | {"lora_rank": 2}}, "damaged"),
    ]:
        file.write_text(json.dumps(config | change))
        with pytest.raises(InputError, match=message):
            load_reward(tmp_path / "reward")


def test_length_bias_has_known_answers():
    lengths = np.array([[5, 1], [4, 2], [1, 3], [2, 2]])
    assert TextHeldOut(lengths * 2.0, lengths).metrics == pytest.approx(
        {
            "heldout_accuracy": 0.625,
            "heldout_accuracy_low": 0.2194265,
            "heldout_accuracy_high": 0.9081008,
            "calibration_error": (expit(8) + 2 * expit(4) - 2) / 4,
            "heldout_pairs": 4,
            "longer_accuracy": 0.625,
            "longer_preferred": 2 / 3,
            "longer_rewarded": 1,
            "length_correlation": 1,
        }
    )
    assert "correlates" not in TextHeldOut(np.ones((1, 2)), np.ones((1, 2))).describe()


def test_a_reward_of_your_own_gets_each_reply_as_an_episode():
    assert load_chat_reward("small_models:LengthReward")([chat("ab", "cd")]).tolist() == [
        (2 + len("User: ab")) / 2
    ]


def test_revealed_filters_labels_on_episodes(make_episodes):
    episodes = make_episodes(4)
    query = Query.of(
        *(Segment(start=0, length=3, episode=x, fingerprint=episodes[x].fingerprint) for x in (0, 1))
    )
    votes = [("left", ""), ("right", "future")]
    labels = Labels(
        [Label(query_id=query.id, annotator="a", value=x, source="script", revealed=y) for x, y in votes],
        [query],
    )
    assert Comparisons.of(episodes, labels, "base").targets.tolist() == [1]
    assert Comparisons.of(episodes, labels, "future").targets.tolist() == [0]
    with pytest.warns(InputWarning, match="pooled"):
        assert len(Comparisons.of(episodes, labels)) == 2
    lengths = labels.with_labels(replace(x, revealed=f"next {n} steps") for x in labels for n in (5, 9))
    with pytest.raises(InputError, match="several lengths of hindsight"):
        Comparisons.of(episodes, lengths)


def test_the_loss_gets_the_chosen_reply_on_the_left_and_a_smoothed_preference(small_model):
    seen = set()

    def contrary(left, right, preference):
        seen.add(round(preference[0].item(), 3))
        return (left - right) * preference

    own = fitter(small_model(), loss=contrary, label_smoothing=0.2)
    seen.clear()
    own.fit()
    assert seen == {0.9} and own.test().metrics["heldout_accuracy"] < 0.2
