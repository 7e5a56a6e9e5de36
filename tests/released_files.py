"""Programs that store one small file of each format, and those that read them back.

`python tests/released_files.py tests/released/version1.zip`, run with the release of version 1, made the
archive. It holds `expected.json`: what each reader gave in that release. So this file keeps that
release's imports, and is itself a program that must go on working.
"""

import json
import re
import shutil
import subprocess
import sys
import time
from contextlib import chdir
from itertools import count
from pathlib import Path
from unittest.mock import patch

import gymnasium as gym
import numpy as np
from preflab.data.demo_replies import demo_reply_labels
from preflab.data.text_pairs import Chats
from preflab.feedback.customer_study import CustomerStudy, Participant, demo_chats, visit_table
from preflab.policies.tuning import Tuner, TuningConfig

import preflab
from preflab import consult, feedback, synthesis
from preflab.actors import roll_out
from preflab.data import Box, EnvRecipe, Label, LabelWriter, Query, Segment
from preflab.lm import ModelPool
from preflab.policies import ExpertConfig, PolicyConfig, train_expert, train_policy
from preflab.protocols import Prompt, Turn
from preflab.rewards import (
    Comparisons,
    RewardConfig,
    TextRewardConfig,
    TextRewardFitter,
    fit_reward,
    load_chat_reward,
)
from preflab.runs import read_results

MADE_IN = "/tmp/preflab-version1"  # stored paths start with this
WALK = EnvRecipe("released_files:Walk")
CPU = {"device": "cpu", "precision": "fp32"}
QUESTION = Prompt(messages=[{"role": "user", "content": "1"}], max_new_tokens=4)
STUDY = """\
version: 1
description: From play to a policy.
parameters: {seeds: [0]}
stages:
  play: {stage: rollouts, grid: {seed: $seeds}, parameters: {env: "released_files:Walk", n_episodes: 10}}
  labels: {stage: labeling, inputs: {dataset: play}, parameters: {num_query: 20, len_query: 3}}
  reward: {stage: reward_learning, inputs: {labels: labels}, parameters: {hidden_sizes: [4], n_epochs: 2}}
  policy:
    stage: offline_rl
    inputs: {dataset: play, reward_model_path: reward}
    parameters: {hidden_sizes: [4], n_updates: 4, n_episodes: 2, n_evaluations: 1}
"""
INTERRUPTED = {
    "dataset": "episodes",
    "env": WALK.name,
    "reward": "true",
    "hidden_sizes": [4],
    "batch_size": 8,
}
INTERRUPTED |= {"n_updates": 3900, "n_episodes": 2, **CPU}


class Walk(gym.Env):
    """Six steps along a line. It pays to go right."""

    observation_space, action_space = gym.spaces.Box(-9, 9, (1,)), gym.spaces.Box(-1, 1, (1,))

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.steps = self.np_random.uniform(-1, 1, 1).astype(np.float32), 0
        return self.place, {"text": "a"}

    def step(self, action):
        self.place, self.steps = self.place + action, self.steps + 1
        return self.place, float(action[0]), False, self.steps == 6, {"text": "ab"[int(self.place[0] > 0)]}

    def render(self):
        return np.full((16, 16, 3), 120 + 10 * self.place[0], np.uint8)


def comparisons():
    return Comparisons.of(preflab.load_episodes("episodes"), preflab.load_labels("comparisons"))


def classroom():
    chain = synthesis.load_language("own_language:Chain")
    student = synthesis.Student(chain, synthesis.StudentConfig(model="model", **CPU))
    return synthesis.Classroom(student, synthesis.make_task_sets(chain, None, 2, 2), num_attempts=2)


def curriculum_env():
    return synthesis.CurriculumEnv(classroom(), synthesis.CurriculumConfig(num_gen_per_iter=8))


# Each trains with the checkpoints in `scratch`, and gives a number for each stretch of its work.
def train_reward(scratch, rate):
    config = RewardConfig(hidden_sizes=[4], n_epochs=4, learning_rate=rate, **CPU)
    model, losses = fit_reward(comparisons(), config, checkpoint=scratch / "all.pt")
    return model, losses


def train_offline(scratch, rate):
    episodes = preflab.load_episodes("episodes")
    config = PolicyConfig(n_updates=750, batch_size=8, hidden_sizes=[4], learning_rate=rate, **CPU)
    training = train_policy(episodes, episodes.rewards, config, checkpoint=scratch / "checkpoint.pt")
    return training.policy, training.history.query("metric == 'q_loss'")["value"].tolist()


def train_text_reward(scratch, rate):
    config = TextRewardConfig(heldout_share=0.4, batch_size=1, learning_rate=rate / 10, lora_rank=1, **CPU)
    fitter = TextRewardFitter("model", Chats.from_labels(demo_reply_labels()), config)
    return fitter.reward_model, fitter.fit(scratch)


def train_adapter(scratch, rate):
    config = TuningConfig(
        n_updates=4, checkpoint_interval=2, learning_rate=rate, beta=10 * rate, lora_rank=1, **CPU
    )
    tuner = Tuner("model", Chats.from_labels(demo_reply_labels()), config)
    curves = tuner.fit(scratch / "adapter", scratch / "checkpoints", scratch)
    return None, curves.query("metric == 'train_loss'")["value"].tolist()


def train_ppo(scratch, rate, **options):
    sizes = {"n_steps": 96, "n_envs": 2, "steps_per_collection": 24, "batch_size": 12, "n_evaluations": 2}
    config = ExpertConfig(hidden_size=4, learning_rate=rate, device="cpu", **sizes, **options)
    policy, curve = train_expert(WALK, config, n_curve_episodes=1, checkpoint=scratch / "checkpoint.pt")
    return policy, curve["value"].tolist()


def train_search(scratch, rate):
    config = synthesis.SearchConfig(num_iter=4, steps_per_collection=2, exploration=10 * rate)
    policy, steps = synthesis.search_curriculum(curriculum_env(), config, checkpoint=scratch / "search.pt")
    return policy, [weights[0] for weights in steps["weights"]]


def train_student(scratch, rate):
    options = {"n_rounds": 3, "learning_rate": rate, "checkpoint": scratch / "train.pt"}
    return None, synthesis.teach_course(classroom(), None, 96, **options)["loss"].tolist()[1:]


TRAINERS = [
    train_reward,
    train_offline,
    train_text_reward,
    train_adapter,
    train_ppo,
    train_search,
    train_student,
]
# A checkpoint is made at the first rate and resumed at the second, which a fresh start cannot imitate.
FIRST_RATE, SECOND_RATE = 0.03, 0.003


def resume(trainer):
    shutil.copytree(f"checkpoints/{trainer.__name__}", scratch := Path(f"resumed/{trainer.__name__}"))
    return trainer(scratch, SECOND_RATE)[1]


def read_episodes():
    episodes = preflab.load_episodes("episodes")
    first = episodes[0]
    parts = [
        first.observations.tolist(),
        first.actions.tolist(),
        list(first.texts),
        int(np.sum(first.frames)),
    ]
    return [episodes.task, episodes.returns.tolist(), first.fingerprint, first.seed, *parts]


def read_labels():
    stores = [preflab.load_labels(name) for name in ("comparisons", "marks")]
    return [[list(map(repr, own)), list(map(repr, own.queries.values()))] for own in stores]


def read_dialogues():
    scenarios = consult.load_scenarios("scenarios.jsonl")
    consultations = consult.load_consultations("dialogues.jsonl")
    return list(map(repr, [*scenarios, *consultations, *consult.load_prepared_chats("prepared.jsonl")]))


def read_visits():
    return visit_table(CustomerStudy("prepared.jsonl", "visits", n_scenarios=1).visits()).to_csv()


def read_tasks():
    return list(map(repr, synthesis.load_tasks("tasks.jsonl")))


def read_rewards():
    episodes = preflab.load_episodes("episodes")[:1]
    return [preflab.load_reward(x).predict(episodes).tolist() for x in ("mlp", "transformer", "cnn")]


def read_text_reward():
    chat = [*QUESTION.messages, {"role": "assistant", "content": "no"}]
    return load_chat_reward("text_reward", precision="fp32")([chat]).tolist()


def read_policies():
    turn = Turn(episode=0, step=0, observation=np.ones(1, np.float32), text="a", rng=None)
    return [preflab.load_policy(x).act([turn])[0].tolist() for x in ("policy", "ppo", "text_ppo")]


def read_curriculum():
    env = curriculum_env()
    return synthesis.load_curriculum("curriculum", env).weights(env, env.first_grade, 0.5).tolist()


def read_adapter():
    return ModelPool(**CPU).open("adapter").score([QUESTION], [["no", "yes"]])[0].tolist()


def read_cache():
    """No server answers any more, so the reply can only come from the cache."""
    model = json.loads(Path("server.json").read_text()) | {"max_retries": 0}
    return ModelPool(cache_dir="cache").open(model).generate([QUESTION])[0].text


def read_study():
    run = "study/policy-seed=0"
    turn = Turn(episode=0, step=0, observation=np.ones(1, np.float32), rng=None)
    return [
        read_results("study").to_csv(),
        read_results(run).to_csv(),
        len(feedback.training_labels("study/labels-seed=0")),
        preflab.load_reward("study/reward-seed=0")
        .predict(preflab.load_episodes("study/play-seed=0"))
        .tolist(),
        preflab.load_policy(run).act([turn])[0].tolist(),
    ]


READERS = [read_episodes, read_labels, read_dialogues, read_visits, read_tasks, read_rewards]
READERS += [read_text_reward, read_policies, read_curriculum, read_adapter, read_cache, read_study]


def store_records():
    episodes = roll_out(WALK, "random", 6, store_frames=True)
    preflab.save_episodes("episodes", episodes)
    labels = feedback.ask(
        feedback.ScriptedTeacher(episodes=episodes), feedback.sample_queries(episodes, 12, 3)
    )
    LabelWriter("comparisons").add(labels.queries.values(), labels)
    query = Query.of(Segment(episode=0, fingerprint=episodes.fingerprint(0), start=1, length=3))
    given = {"query_id": query.id, "annotator": "a", "source": "script", "time": 1.0}
    marks = [
        Label(feedback_type="evaluative", value=2, scale=5, duration=1.5, note="fair", **given),
        Label(feedback_type="keypoint", value=(1, 2), revealed="next 2 steps", **given),
        Label(feedback_type="visual", value=(Box(1, 0.1, 0.2, 0.3, 0.4),), **given),
    ]
    LabelWriter("marks").add([query], marks)

    chats = demo_chats()[:1]
    consult.save_records(Path("prepared.jsonl"), chats)
    consult.save_records(Path("scenarios.jsonl"), [chats[0].scenario])
    consultations = consult.Simulation(n_replies=4).run({"honest": 1, "pushy": 1}, [chats[0].scenario])
    consult.save_records(Path("dialogues.jsonl"), consultations)
    participant = Participant(CustomerStudy("prepared.jsonl", "visits", n_scenarios=1), "a")
    for answer in ("feature", "B", "5", "2", "return"):
        participant.answer(participant.turn, answer)
    synthesis.save_tasks("tasks.jsonl", synthesis.sample_programs(synthesis.load_language("deepcoder"), 2))


def store_weights():
    import torch
    from small_models import save_small_model

    save_small_model("llama", Path("model"), width=16)
    for structure in ("transformer", "cnn"):
        config = RewardConfig(structure=structure, hidden_sizes=[4], ensemble_size=1, n_epochs=1, **CPU)
        model = fit_reward(comparisons(), config)[0]
        for weight in model.parameters():
            weight.data = torch.round(weight.data * 32) / 32  # so that the archive is small
        model.save(structure)
    train_ppo(Path("unused"), FIRST_RATE, encoder="nn_embedding", trans_model_name="model")[0].save(
        "text_ppo"
    )

    names = {train_reward: "mlp", train_offline: "policy", train_text_reward: "text_reward"}
    names |= {train_ppo: "ppo", train_search: "curriculum"}
    for trainer in TRAINERS:
        scratch, kept = Path("unused", trainer.__name__), Path("checkpoints", trainer.__name__)

        def then_keep(method, scratch=scratch, kept=kept):
            def call(path, *arguments):
                result = method(path, *arguments)
                if not kept.exists() and (any(scratch.glob("*.pt")) or any(scratch.glob("tuning/*/whole"))):
                    shutil.copytree(scratch, kept, ignore=shutil.ignore_patterns("checkpoints"))
                return result

            return call

        # With a fast clock, the first checkpoint comes at the first chance.
        with (
            patch.object(Path, "replace", then_keep(Path.replace)),
            patch.object(Path, "touch", then_keep(Path.touch)),
            patch("time.monotonic", count(step=60).__next__),
        ):
            model, _ = trainer(scratch, FIRST_RATE)
        if model is not None:
            model.save(names[trainer])
    shutil.move("unused/train_adapter/adapter", "adapter")


def store_cache():
    from lm_servers import completion, mock_server

    with mock_server(lambda _: completion("stored")) as server:
        model = {"name": "mock", "base_url": server.url}
        ModelPool(cache_dir="cache").open(model).generate([QUESTION])
    Path("server.json").write_text(json.dumps(model))


def store_runs():
    command = [sys.executable, "-m", "preflab", "run"]
    Path("walk.yaml").write_text(STUDY)
    subprocess.run([*command, "walk.yaml", "--out", "study"], check=True)
    options = [text for name, value in INTERRUPTED.items() for text in ("-p", name, str(value))]
    with subprocess.Popen([*command, "offline_rl", "--out", "interrupted", *options]) as process:
        while not Path("interrupted/.scratch/checkpoint.pt").exists():
            time.sleep(0.01)
        process.kill()
    time.sleep(2)  # for its kernel to follow
    # Pictures would be most of the archive, and nothing reads them.
    for path in Path("study").rglob("*"):
        if path.suffix in (".png", ".gif"):
            path.write_bytes(b"")
        elif path.suffix in (".html", ".ipynb"):
            path.write_text(re.sub(r"[A-Za-z0-9+/=]{500,}", "", path.read_text()))


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve().with_suffix("")
    Path(MADE_IN).mkdir()
    with chdir(MADE_IN):
        for store in (store_records, store_weights, store_cache, store_runs):
            store()
        expected = {reader.__name__: reader() for reader in READERS}
        expected |= {trainer.__name__: resume(trainer) for trainer in TRAINERS}
        Path("expected.json").write_text(json.dumps(expected))
        for path in ["unused", "resumed"]:
            shutil.rmtree(path)
    shutil.make_archive(archive, "zip", MADE_IN)
    shutil.rmtree(MADE_IN)
