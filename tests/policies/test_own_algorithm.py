"""A user's algorithm, and CPL, which is written as one."""

import ast
import inspect
from dataclasses import replace

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn
from toy_problems import QUICK_POLICY, bandit, choice

from preflab import InputError
from preflab.errors import InputWarning
from preflab.feedback import ScriptedTeacher, ask, sample_queries
from preflab.policies import CPL, IQL, Algorithm, PolicyConfig, train_policy
from preflab.policies.offline import policy_training
from preflab.policies.offline.replay_buffer import ReplayBuffer
from preflab.rewards import Comparisons

EPISODES = bandit([[-0.5]] * 3 + [[0.5]], [0.0, 0.0, 0.0, 1.0], spaces.Box(-1, 1, (1,)))


class AboveAverage(Algorithm):
    """Clones the actions whose reward beats a learned baseline by `margin`."""

    def __init__(self, policy, config, margin=0.0):
        super().__init__(policy, config)
        self.baseline, self.margin = nn.Linear(policy.n_state_features, 1), margin

    def losses(self, batch, step):
        advantage = batch.rewards - self.baseline(batch.states + 0.01 * torch.randn(1))[:, 0]
        cloning = -self.policy.log_prob(batch.states, batch.actions)
        return {
            "baseline_loss": advantage.square().mean(),
            "policy_loss": ((advantage > self.margin) * cloning).mean(),
            "share": (advantage > self.margin).float().mean(),
        }


def train(algorithm, episodes=EPISODES, options=None, **more):
    config = replace(QUICK_POLICY, algorithm=algorithm, algorithm_kwargs=options or {}, learning_rate=0.02)
    return train_policy(episodes, episodes.rewards, config, **more)


def compared(episodes, n_pairs, length=1):
    queries = sample_queries(episodes, n_pairs, length)
    return Comparisons.of(episodes, ask(ScriptedTeacher(episodes=episodes), queries))


@pytest.mark.parametrize(("margin", "action"), [(0.0, 0.5), (-2.0, -0.25)])
def test_its_networks_learn_and_its_options_count(margin, action):
    training = train(AboveAverage, options={"margin": margin})
    assert choice(training.policy) == pytest.approx(action, abs=0.07)
    last = training.history.groupby("metric")["value"].last()
    assert last["baseline_loss"] == pytest.approx(0.25 * 0.75, abs=0.06)
    assert last["share"] == pytest.approx(1 if margin else 0.25, abs=0.15)


def test_it_resumes_exactly(tmp_path, monkeypatch):
    def fail(policy):
        raise KeyboardInterrupt

    monkeypatch.setattr(policy_training, "CHECKPOINT_EVERY", 250)
    with pytest.raises(KeyboardInterrupt):
        train(AboveAverage, evaluate=fail, n_evaluations=1, checkpoint=tmp_path / "policy.pt")
    assert torch.load(tmp_path / "policy.pt")["done"] == 250
    resumed, whole = train(AboveAverage, checkpoint=tmp_path / "policy.pt"), train(AboveAverage)
    assert resumed.history.equals(whole.history) and choice(resumed.policy) == choice(whole.policy)


def test_a_built_in_algorithm_is_a_class_like_any_other():
    variant = type("Variant", (IQL,), {})
    by_name = train_policy(EPISODES, EPISODES.rewards, replace(QUICK_POLICY, beta=9, learning_rate=0.02))
    assert train(variant, options={"beta": 9}).history.equals(by_name.history)
    assert PolicyConfig.of("antmaze", variant).expectile == 0.9


def test_an_option_that_the_class_names_reaches_it():
    class Own(IQL):
        def __init__(self, policy, config, beta):
            raise KeyError(beta)

    with pytest.raises(KeyError, match="3"):
        train(Own, options={"beta": 3})


def giving(losses):
    return type("Odd", (Algorithm,), {"losses": losses})


class Replacing(AboveAverage):
    def __init__(self, policy, config):
        super().__init__(policy, config)
        policy.network = nn.Linear(1, 1)


@pytest.mark.parametrize(
    ("algorithm", "options", "message"),
    [
        ("iq", {}, "Did you mean 'iql'"),
        (nn.Linear, {}, "subclass of preflab.policies.Algorithm"),
        (Algorithm, {}, r"needs a method losses\(batch, step\)"),
        (AboveAverage, {"marg": 1}, "unexpected keyword argument 'marg'"),
        ("cpl", {"beta": 1}, "unexpected keyword argument 'beta'"),
        ("cpl", {}, "needs labels"),
        (Replacing, {}, "keep that policy"),
        (giving(lambda self, batch: {}), {}, r"must take \(batch, step\)"),
        (giving(lambda self, batch, step: self.policy.log_std.sum()), {}, "must be a dict"),
        (giving(lambda self, batch, step: {"a": batch.rewards}), {}, r"'a' has shape \(64,\)"),
        (giving(lambda self, batch, step: {"a": batch.rewards.sum()}), {}, "has a gradient"),
        (giving(lambda self, batch, step: batch.pairs(2)), {}, "uses_labels"),
    ],
)
def test_a_wrong_algorithm_is_told_what_was_expected(algorithm, options, message):
    with pytest.raises(InputError, match=message):
        train(algorithm, options=options)


def test_losses_that_miss_the_policy_draw_a_warning():
    class Idle(AboveAverage):
        def losses(self, batch, step):
            return {"baseline_loss": super().losses(batch, step)["baseline_loss"]}

    with pytest.warns(InputWarning, match="reached the policy"):
        train(Idle)


def test_drawn_pairs_hold_the_labelled_steps_even_where_the_next_observation_is_unknown(make_episodes):
    known = make_episodes(length=6)
    episodes = known.view(lambda i: replace(known[i], final_observation_known=False), known.lengths)
    policy = train("bc", episodes).policy
    buffer = ReplayBuffer(episodes, episodes.rewards, policy, False, compared(episodes, 50, 4))
    pairs = buffer.pairs(200)
    left, right = pairs.sums(pairs.states[:, 0] - pairs.actions[:, 0])
    assert len(buffer) == episodes.n_steps - 10
    assert torch.equal((left > right).float(), pairs.preference)


@pytest.mark.parametrize("is_discrete", [True, False])
def test_cpl_takes_the_preferred_action_where_cloning_takes_the_common_one(is_discrete):
    actions, space = [0] * 30 + [1] * 10, spaces.Discrete(2) if is_discrete else spaces.Box(0, 1, (1,))
    episodes = bandit(actions if is_discrete else np.c_[actions], np.array(actions, float), space)
    # Episodes must differ, or they could not be told apart in a query.
    different = [replace(e, observations=e.observations + 1e-9 * i) for i, e in enumerate(episodes)]
    episodes = episodes.view(different.__getitem__, episodes.lengths)
    pairs = compared(episodes, 60).as_pairs()
    assert choice(train("cpl", episodes, comparisons=pairs).policy) > 0.8
    assert choice(train("bc", episodes).policy) < 0.4


def test_cpls_loss_is_the_papers(make_episodes):
    episodes = make_episodes()
    policy = train("bc", episodes).policy
    pairs = ReplayBuffer(episodes, episodes.rewards, policy, True, compared(episodes, 20, 3)).pairs(8)
    batch = type("Batch", (), {"pairs": lambda count: pairs})
    loss = CPL(policy, QUICK_POLICY, alpha=0.3, bias=0.6).losses(batch, 399)["cpl_loss"]
    scores = -0.3 * (policy.mean_action(pairs.states) - pairs.actions).square().sum(1).view(8, 2, 3).sum(2)
    winner, loser = torch.where(pairs.preference[:, None] == 1, scores, scores.flip(1)).T
    torch.testing.assert_close(loss, -(winner.exp() / (winner.exp() + (0.6 * loser).exp())).log().mean())


def test_cpl_imports_public_names_alone():
    nodes = [x for x in ast.parse(inspect.getsource(inspect.getmodule(CPL))).body if hasattr(x, "module")]
    assert {x.module for x in nodes if "preflab" in x.module} == {
        f"preflab.{x}" for x in ("errors", "nn", "policies")
    }
