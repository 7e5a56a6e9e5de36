import numpy as np
import pytest
import torch
import transformers

from preflab import InputError, load_reward
from preflab.data import Chats, Message
from preflab.data.text.chats import Chat
from preflab.lm.backend import said
from preflab.rewards import TextRewardConfig, TextRewardFitter, load_chat_reward
from preflab.rewards.text_training import TextHeldOut

PAIRS = Chats([Chat((Message("user", f"q{n}"),), (f"{n} kind", f"{n} rude")) for n in range(40)])


@pytest.mark.parametrize("options", [{"frozen": True}, {"learning_rate": 0.01}])
def test_an_ensemble_learns_a_planted_word_and_opens_again(small_model, tmp_path, options):
    config = TextRewardConfig(ensemble_size=4, precision="fp32", **options)
    fitter = TextRewardFitter(small_model(), PAIRS, config)
    assert fitter.fit()[0] == pytest.approx(np.log(2), abs=1e-5)
    found = fitter.test().metrics
    assert found["heldout_accuracy"] == 1 and found["disagreement"] > 0
    fitter.reward_model.save(tmp_path / "reward")
    chats = [said(user="new", assistant=reply) for reply in ("7 kind", "7 rude", "")]
    members = load_reward(tmp_path / "reward", precision="fp32").score_members(chats)
    np.testing.assert_allclose(members, fitter.reward_model.score_members(chats), atol=1e-5)
    assert members.shape == (3, 4) and (members[0] > members[1]).all()


def test_calibration_sets_confidence_against_accuracy():
    leads = np.log(3) * np.array([1, 1, 1, -1])
    for scale, error in [(1, 0), (2, 0.9 - 0.75)]:
        heldout = TextHeldOut(np.c_[scale * leads, np.zeros(4)], np.ones((4, 2)))
        assert heldout.metrics["calibration_error"] == pytest.approx(error)


def test_a_classifier_rewards_the_log_odds_of_a_class(small_model, tmp_path):
    names = {"id2label": {0: "sad", 1: "calm", 2: "glad"}, "pad_token_id": 0}
    network = transformers.AutoModelForSequenceClassification.from_pretrained(small_model("gpt2"), **names)
    tokenizer = transformers.AutoTokenizer.from_pretrained(small_model("gpt2"))
    for part in (network, tokenizer):
        part.save_pretrained(tmp_path)
    replies = ["so so", "a far longer reply"]
    with torch.no_grad():
        logits = torch.cat([network.eval()(**tokenizer(x, return_tensors="pt")).logits for x in replies])
    chats = [said(user="how", assistant=reply) for reply in replies]
    for source, number in [(tmp_path, 2), (f"{tmp_path}#sad", 0)]:
        found = load_chat_reward(source, precision="fp32")(chats)
        np.testing.assert_allclose(found, logits.softmax(dim=1)[:, number].logit(), atol=1e-4)
    with pytest.raises(InputError, match="Did you mean 'glad'"):
        load_chat_reward(f"{tmp_path}#glade")
    with pytest.raises(InputError, match="nor a sequence classifier"):
        load_chat_reward(small_model())


def test_a_frozen_reward_learns_to_dislike_a_copy_of_the_prompt_in_words_that_it_never_saw(small_model):
    texts = [" ".join(f"w{10 * n + x}" for x in range(4)) for n in range(100, 160)]
    pairs = [Chat((Message("user", x),), (y, x)) for x, y in zip(texts[::2], texts[1::2], strict=True)]
    fitter = TextRewardFitter(small_model(), Chats(pairs), TextRewardConfig(frozen=True, precision="fp32"))
    fitter.fit()
    assert fitter.test().metrics["heldout_accuracy"] == 1
