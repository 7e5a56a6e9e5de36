"""A notebook-first kit for research on learning from feedback.

Names load on first use, so that importing the package costs nothing.
"""

import os
import sys
from typing import TYPE_CHECKING

from preflab import compat

if TYPE_CHECKING:
    from preflab.data import Episode, load_episodes, load_few_shot, load_labels, save_episodes
    from preflab.errors import InputError
    from preflab.policies import load_policy
    from preflab.rewards import load_reward
    from preflab.runs import start_run
    from preflab.runs.notebook import show_source

__version__ = "0.1.0"

# torch reads this when it loads. Otherwise its idle threads spin, which on a busy machine slows it tenfold.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

if "ipykernel" in sys.modules:  # a notebook may read its inputs before it opens its run
    from preflab import file_log

    file_log.start()

_HOMES = {
    "Episode": "data",
    "InputError": "errors",
    "load_episodes": "data",
    "load_few_shot": "data",
    "load_labels": "data",
    "load_policy": "policies",
    "load_reward": "rewards",
    "save_episodes": "data",
    "show_source": "runs.notebook",
    "start_run": "runs",
}
__all__ = compat.exports(globals(), _HOMES)
