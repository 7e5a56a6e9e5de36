"""The settings of fine-tuning. The defaults are those of Liang et al.'s DPO, but for the epochs."""

from dataclasses import dataclass
from typing import Literal, get_args

from preflab.errors import InputError, check_choice, check_range
from preflab.nn.devices import Precision
from preflab.nn.losses import pick_loss
from preflab.protocols import Part

AlgorithmName = Literal["sft", "dpo", "ipo", "simpo", "kto", "rloo", "grpo", "ppo"]
Schedule = Literal["cosine", "linear", "constant"]
ON_PAIRS = ("dpo", "ipo", "simpo")
ONLINE = ("rloo", "grpo", "ppo")  # they sample replies, and a reward scores them
# The settings that only some algorithms read.
_READ_BY = {
    "loss": ("dpo", "simpo"),
    "beta": (*ON_PAIRS, "kto", *ONLINE),
    "simpo_gamma": ("simpo",),
    "nll_weight": ON_PAIRS,
    "num_generations": ONLINE,
    "temperature": ONLINE,
    "num_iterations": ("grpo", "ppo"),
    "clip_range": ("grpo", "ppo"),
    "gae_lambda": ("ppo",),
}


@dataclass(frozen=True, kw_only=True)
class TuningConfig:
    """The `finetune` stage's training parameters, checked when it is made."""

    algorithm: AlgorithmName = "dpo"
    loss: Part = "bradley_terry"  # of DPO and SimPO
    n_pairs: int | None = None  # the most chats to train on
    heldout_share: float = 0.1  # of the prompts
    max_length: int = 2048  # tokens of a prompt and its reply

    n_updates: int | None = None  # None: as many as n_epochs take
    n_epochs: float = 1.0
    batch_size: int = 8  # chats; for the online algorithms, prompts
    gradient_accumulation_steps: int = 1
    learning_rate: float = 5e-5
    schedule: Schedule = "cosine"
    warmup_share: float = 0.1
    checkpoint_interval: int = 50  # updates

    beta: float = 0.1  # for the online algorithms, the weight of the KL penalty
    simpo_gamma: float = 0.5
    nll_weight: float = 0.0  # of the chosen reply's mean negative log-likelihood per token
    num_generations: int = 4  # sampled replies to each prompt
    max_new_tokens: int = 64
    temperature: float = 1.0
    num_iterations: int = 2  # updates on each batch of sampled replies
    clip_range: float = 0.2
    gae_lambda: float = 0.95

    lora_rank: int = 8  # 0: train all weights
    lora_alpha: float = 16
    load_in_8bit: bool = False
    load_in_4bit: bool = False
    gradient_checkpointing: bool = False
    device: str = "auto"
    precision: Precision = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("algorithm", self.algorithm, get_args(AlgorithmName))
        check_choice("schedule", self.schedule, get_args(Schedule))
        check_range(0, beta=self.beta, simpo_gamma=self.simpo_gamma, nll_weight=self.nll_weight)
        check_range(0, lora_rank=self.lora_rank)
        check_range(1e-12, learning_rate=self.learning_rate, n_epochs=self.n_epochs)
        check_range(1e-12, lora_alpha=self.lora_alpha, temperature=self.temperature)
        check_range(1, n_pairs=self.n_pairs, n_updates=self.n_updates, batch_size=self.batch_size)
        check_range(1, gradient_accumulation_steps=self.gradient_accumulation_steps)
        check_range(1, checkpoint_interval=self.checkpoint_interval, max_new_tokens=self.max_new_tokens)
        check_range(2, num_generations=self.num_generations)
        check_range(32, max_length=self.max_length)
        check_range(0, 0.9, heldout_share=self.heldout_share, warmup_share=self.warmup_share)
        check_range(1, num_iterations=self.num_iterations)
        check_range(0, 1, clip_range=self.clip_range, gae_lambda=self.gae_lambda)
        if self.checkpoint_interval % self.n_reuses:
            raise InputError(
                "checkpoint_interval must be a multiple of num_iterations, as replies are not saved."
            )
        if self.beta == 0 and self.algorithm in (*ON_PAIRS, "kto"):
            raise InputError(f"beta must be above 0 for {self.algorithm}.")
        pick_loss(self.loss)
        if "loss" in self.unused() and self.loss != TuningConfig.loss:
            raise InputError(f"loss is for dpo and simpo, and {self.algorithm} would ignore it.")

    @property
    def compares(self) -> bool:
        """Whether it learns from a chosen and a rejected reply."""
        return self.algorithm in ON_PAIRS

    @property
    def is_online(self) -> bool:
        return self.algorithm in ONLINE

    @property
    def n_reuses(self) -> int:
        """The updates that one batch serves."""
        return self.num_iterations if self.algorithm in _READ_BY["num_iterations"] else 1

    def unused(self) -> dict[str, str]:
        """The settings that this algorithm does not read, each with the reason."""
        why = f"{self.algorithm} does not read it"
        return {name: why for name, readers in _READ_BY.items() if self.algorithm not in readers}
