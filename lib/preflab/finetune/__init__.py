"""Fine-tuning a language model through TRL: SFT, DPO, SimPO and RLOO."""

from preflab.finetune.tuner import Tuner
from preflab.finetune.tuning_config import TuningConfig

__all__ = ["Tuner", "TuningConfig"]
