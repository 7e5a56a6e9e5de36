"""Names as a paper prints them, in place of identifiers."""

import re
from collections.abc import Mapping

SETTINGS = re.compile(r", (?=\w+=)")  # between the parts of a group's name

_NAMES = {
    "bc": "behaviour cloning",
    "td3bc": "TD3+BC",
    "best_of_n": "best-of-n",
    "num_query": "comparisons",
    "solved": "share solved",
    "success": "success rate",
    "death": "death rate",
    "fits_prompt": "share that fit the prompt",
    "found_rate": "share of programs found",
    "length": "episode length (steps)",
    "reply_length": "reply length (tokens)",
    "kl": "KL divergence (nats)",
    "reference_loss": "reference loss (nats per character)",
    "train_seconds": "training time (s)",
    "search_seconds": "search time (s)",
    "train_solved": "share solved in training",
    "lead_over_longer": "lead over the longer reply",
}
_ACRONYMS = "AWR CNN CPL CQL DPO DQN GRPO IPO IQL KL KTO LM MLP PPO Q RL RLOO SAC SFT"
_WORDS = {name.lower(): name for name in _ACRONYMS.split()}
_WORDS |= {"td3bc": "TD3+BC", "bc": "BC", "simpo": "SimPO", "smollm2": "SmolLM2", "t5": "T5", "flan": "Flan"}
_WORDS |= {"heldout": "held-out", "normalized": "normalised", "train": "training", "n": "number of"}


def display_name(identifier: str, own: Mapping[str, str]) -> str:
    """From `own`, else a known one, else its words. Any other text, such as a model's id, stays as it is."""
    if identifier in own or identifier in _NAMES:
        return own.get(identifier, _NAMES.get(identifier, ""))
    if identifier.startswith("normalised "):
        return f"normalised {display_name(identifier.partition(' ')[2], own)}"
    if identifier == "n" or not re.fullmatch(r"[a-z][a-z\d]*(_[a-z\d]+)*", identifier):
        return identifier
    return " ".join(_WORDS.get(word, word) for word in identifier.split("_"))


def group_name(group: str, own: Mapping[str, str]) -> str:
    """Of a method with its settings, such as "iql, num_query=300", or of a contrast: "a - b at n=3"."""
    if group in own:
        return own[group]
    if contrast := re.fullmatch("(.+?)( - | at )(.+)", group):
        return group_name(contrast[1], own) + contrast[2] + group_name(contrast[3], own)
    return ", ".join(
        own.get(part) or " = ".join(display_name(side, own) for side in part.split("=", 1))
        for part in SETTINGS.split(group)
    )


def capitalized(name: str) -> str:
    return name[0].upper() + name[1:] if re.match(r"[a-z][a-z-]+\b(?![_/.\d])", name) else name
