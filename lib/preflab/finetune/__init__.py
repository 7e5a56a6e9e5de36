"""Fine-tuning a language model through TRL: SFT, DPO, IPO, SimPO, KTO, RLOO, GRPO and PPO."""

from preflab.finetune.tuner import Tuner
from preflab.finetune.tuning_config import TuningConfig

__all__ = ["Tuner", "TuningConfig"]
