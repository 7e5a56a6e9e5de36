"""Fine-tuning a language model through TRL: SFT, DPO, SimPO and RLOO."""

from preflab.policies.tuning.config import TuningConfig
from preflab.policies.tuning.tuner import Tuner

__all__ = ["Tuner", "TuningConfig"]
