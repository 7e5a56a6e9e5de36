"""Opening a saved policy of any kind."""

import pkgutil
from typing import Any

from preflab.files import StrPath, find_artifact
from preflab.nn.weights import load_model, saved_kind

# By name, since each kind imports its own libraries.
_KINDS = {
    "MLP policy": "preflab.policies.offline.policy:Policy",
    "PPO policy": "preflab.policies.online.numeric_ppo:NumericPolicy",
    "stable-baselines3 policy": "preflab.policies.online.sb3_policy:SB3Policy",
    "text PPO policy": "preflab.policies.online.text_policy:TextPolicy",
    "word policy": "preflab.policies.online.word_policy:WordPolicy",
}


def load_policy(path: StrPath) -> Any:
    """A saved policy, or the one in an `offline_rl` or `experts` run. It is an Actor."""
    kind = saved_kind(find_artifact(path, "policy"))
    return load_model(path, "policy", pkgutil.resolve_name(_KINDS.get(kind, _KINDS["MLP policy"])))
