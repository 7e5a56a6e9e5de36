"""Episodes and queries of every medium."""

import json
from dataclasses import replace

import gymnasium as gym
import imageio_ffmpeg
import numpy as np
from gymnasium.envs.box2d.lunar_lander import heuristic

from preflab.data import Dialogue, EnvRecipe, Episode, Episodes, LabelWriter, Message, Query, Segment

HOSTILE = "<img src=x onerror='window.hacked=1'><b>bold</b> &amp; $x^$"


def landers(n_episodes=4, max_steps=300):
    """Even episodes land, and odd ones act at random. They store no frames."""
    env, episodes = gym.make("LunarLander-v3", max_episode_steps=max_steps), []
    for seed in range(n_episodes):
        env.action_space.seed(seed)
        observations, steps = [env.reset(seed=seed)[0]], []
        while not steps or not any(steps[-1][2:]):
            action = env.action_space.sample() if seed % 2 else heuristic(env.unwrapped, observations[-1])
            observation, reward, terminated, truncated, _ = env.step(action)
            observations.append(observation)
            steps.append((action, reward, terminated, truncated))
        columns = map(np.array, zip(*steps, strict=True))
        named = dict(zip(["actions", "rewards", "terminations", "truncations"], columns, strict=True))
        episodes.append(
            Episode(observations=np.array(observations), seed=seed, actor="secret-actor", **named)
        )
    return Episodes(episodes, env.observation_space, env.action_space, env=EnvRecipe("LunarLander-v3"))


def altered(episodes, **fields):
    """The same episodes with other fields, each given as a function of the episode's index."""
    changed = [replace(e, **{name: make(i) for name, make in fields.items()}) for i, e in enumerate(episodes)]
    return Episodes(changed, episodes.observation_space, episodes.action_space, env=episodes.env)


def played(episodes):
    """As if a language model had acted. Its reply at step 2 is invalid."""
    steps = range(len(episodes[0]))
    infos = {
        "goal": f"Leave. {HOSTILE}",
        "success": True,
        "action_labels": [f"move {step}" for step in steps],
        "prompts": [f"secret-prompt {HOSTILE} {step}" for step in steps],
        "reasoning": [f"secret-reasoning {HOSTILE} {step}" for step in steps],
        "replies": [f"secret-reply {HOSTILE} {step}" for step in steps],
        "probabilities": [json.dumps({f"move {step}": 0.25, HOSTILE: 0.75}) for step in steps],
        "invalid": np.array(steps) == 2,
    }
    texts = [f"room {HOSTILE} {step}." for step in range(len(steps) + 1)]
    return altered(episodes, infos=lambda _: infos, texts=lambda _: texts, actor=lambda _: "secret-actor")


def gray_frames(n_frames, first=0, step=4):
    """Frame t is all one gray, first + step * t, so that a picture tells which frame it is."""
    levels = (first + step * np.arange(n_frames)).astype(np.uint8)
    return np.broadcast_to(levels[:, None, None, None], (n_frames, 48, 64, 3)).copy()


def write_video(path, frames, fps=20):
    writer = imageio_ffmpeg.write_frames(path, frames.shape[2:0:-1], fps=fps, codec="libx264", quality=9)
    writer.send(None)
    for frame in frames:
        writer.send(frame)
    writer.close()
    return path


def segment(episodes, index, start=0, length=10):
    return Segment(episode=index, fingerprint=episodes[index].fingerprint, start=start, length=length)


def chat(*texts):
    return Dialogue(tuple(Message(("user", "assistant")[i % 2], text) for i, text in enumerate(texts)))


def reply_pairs(n):
    return [Query.of(chat(f"prompt {i}", f"first {i}"), chat(f"prompt {i}", f"second {i}")) for i in range(n)]


def store(folder, queries):
    LabelWriter(folder).add(queries=queries)
    return folder
