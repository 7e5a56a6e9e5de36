"""Trainers that sample replies and climb a reward, less a penalty on the KL from the starting model."""

import copy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import peft
import torch
import trl
from torch import Tensor, nn

from preflab.finetune.reply_scores import score_replies_only
from preflab.finetune.trainers import OurTrainer, Rows, inner_model
from preflab.finetune.tuning_config import TuningConfig
from preflab.lm.backend import rewards_of, said
from preflab.seeds import stream

# From whole chats, reply included, to a number for each.
Reward = Callable[[list[list[dict[str, str]]]], Any]
VALUE_STEPS = 10  # of the value head, on each batch of replies
VALUE_FILE = "value_head.pt"


class OnlineTrainer(OurTrainer):
    """Comes before one of TRL's trainers, for which `_arguments` makes the configuration."""

    curves: ClassVar = {
        "reward": "reward",
        "kl": "kl",
        "completions/mean_length": "reply_length",
        "completions/clipped_ratio": "unfinished_rate",
        "aux_loss": "aux_loss",
    }

    def __init__(
        self,
        network: Any,
        tokenizer: Any,
        parts: Sequence[Rows],
        common: dict[str, Any],
        config: TuningConfig,
        reward: Reward,
    ) -> None:
        # A row is the prompt's number, so that TRL applies no template of its own.
        self._rows = [row for part in parts for row in part]
        self._reward, self._config = reward, config
        # Every pass is laid out here, because TRL's shuffling starts anew in a resumed run.
        n_rows = common["max_steps"] * config.batch_size * config.gradient_accumulation_steps
        rng, n_train = stream(config.seed, "prompts"), len(parts[0])
        order = np.concatenate([rng.permutation(n_train) for _ in range(n_rows // n_train + 1)])[:n_rows]
        rows = [[{"prompt": str(x)} for x in numbers] for numbers in (order, range(n_train, len(self._rows)))]
        n_replies = config.batch_size * config.num_generations
        common = common | {"per_device_train_batch_size": n_replies, "per_device_eval_batch_size": n_replies}
        is_adapter = isinstance(network, peft.PeftModel)
        # TRL copies an adapter as the reference. Whole weights it would read from disk, less any adapter.
        reference = None if is_adapter or not config.beta else copy.deepcopy(network).requires_grad_(False)
        args = self._arguments(
            beta=config.beta if is_adapter else 0.0,
            num_generations=config.num_generations,
            max_completion_length=config.max_new_tokens,
            temperature=config.temperature,
            disable_dropout=True,
            shuffle_dataset=False,
            **common,
        )
        self._start(network, tokenizer, args, rows, reward_funcs=self._score)
        score_replies_only(inner_model(network), temperature=config.temperature)
        for name, weight in network.named_parameters():
            if name.endswith("trainable_tokens_delta.default") and "ref" in network.peft_config:
                # TRL's copy of the adapter leaves out the end token's row.
                network.get_parameter(name.removesuffix("default") + "ref").data = weight.data.clone()
        if reference is not None:
            score_replies_only(reference.eval(), temperature=config.temperature)
            self.ref_model, self.beta = reference, config.beta

    def _arguments(self, **options: Any) -> Any:
        raise NotImplementedError

    def _tokenize_prompts(self, prompts: list[Any]) -> Any:
        return [self._rows[int(number)][1].prompt for number in prompts], None, {}

    def _generate_single_turn(self, *args: Any, **kwargs: Any) -> Any:
        with self.accelerator.autocast():  # `generate` goes around the forward pass that has it
            return super()._generate_single_turn(*args, **kwargs)  # type: ignore[misc]

    def _score(self, prompts: list[str], completions: list[str], **_: Any) -> list[float]:
        chats = [
            self._rows[int(number)][0].messages + said(assistant=reply.strip())
            for number, reply in zip(prompts, completions, strict=True)
        ]
        self._last_rewards = rewards_of(self._reward, chats)
        return self._last_rewards.tolist()


class RLOOTrainer(OnlineTrainer, trl.RLOOTrainer):
    """RLOO (Ahmadian et al., 2024): REINFORCE, with a prompt's other replies as the baseline."""

    def _arguments(self, **options: Any) -> Any:
        return trl.RLOOConfig(**options)


class GRPOTrainer(OnlineTrainer, trl.GRPOTrainer):
    """GRPO (Shao et al., 2024): PPO's clipped loss, on rewards that are standardised within each prompt."""

    def _arguments(self, **options: Any) -> Any:
        return trl.GRPOConfig(
            num_iterations=self._config.num_iterations, epsilon=self._config.clip_range, **options
        )


class PPOTrainer(GRPOTrainer):
    """PPO as Ziegler et al. (2019) use it: GRPO's loss, with an advantage for each token from a value head.

    The head reads the model's last states, and sends no gradient into them.

    Each token costs `beta` times its log-ratio, and the last earns the reward less the batch's mean.
    """

    curves: ClassVar = OnlineTrainer.curves | {"value_loss": "value_loss"}

    def __init__(self, network: Any, *args: Any) -> None:
        super().__init__(network, *args)
        self._vocabulary_head = inner_model(network).get_output_embeddings()
        width = self._vocabulary_head.weight.shape[1]
        self._value_head = nn.Linear(width, 1, device=self.args.device)
        for weight in self._value_head.parameters():
            nn.init.zeros_(weight)
        self._value_optimizer = torch.optim.Adam(self._value_head.parameters(), lr=0.1 / width)

    def _generate_and_score_completions(self, inputs: Any) -> Any:
        batch = super()._generate_and_score_completions(inputs)
        logged, mask = (
            self._metrics["train" if self.model.training else "eval"],
            batch["completion_mask"].bool(),
        )
        logps, states = self._read(batch)
        rewards = torch.zeros_like(logps)
        if self.beta:
            kl = (logps - batch["ref_per_token_logps"]) * mask
            rewards -= self.beta * kl
            logged["kl"].append(kl[mask].mean().item())
        scores = torch.as_tensor(self._last_rewards - self._last_rewards.mean()).to(rewards)
        rewards[torch.arange(len(mask)), mask.sum(1) - 1] += scores
        with torch.no_grad():
            values = torch.zeros_like(rewards).masked_scatter(mask, self._value_head(states)[:, 0])
        advantages = estimate_advantages(rewards, values, self._config.gae_lambda)
        own = advantages[mask]
        logged["value_loss"].append(own.square().mean().item())
        if self.model.training:
            self._fit_values(states, own + values[mask])
        return batch | {"advantages": (advantages - own.mean()) / (own.std() + 1e-8) * mask}

    @torch.no_grad()
    def _read(self, batch: Any) -> tuple[Tensor, Tensor]:
        """The log-probability of each reply token, and the states that predict them, end to end."""
        ids, mask = (torch.cat([batch[f"prompt_{x}"], batch[f"completion_{x}"]], 1) for x in ("ids", "mask"))
        sizes, seen = (batch["completion_ids"].shape[1], self.args.per_device_train_batch_size), []
        with self._vocabulary_head.register_forward_hook(lambda _, given, __: seen.append(given[0][0])):
            logps, *_ = self._get_per_token_logps_and_entropies(self.model, ids, mask, *sizes)
        states = torch.cat(seen).float().to(self.args.device)
        return logps, nn.functional.layer_norm(states, states.shape[1:])

    @torch.enable_grad()
    def _fit_values(self, states: Tensor, returns: Tensor) -> None:
        for _ in range(VALUE_STEPS):
            self._value_optimizer.zero_grad()
            (self._value_head(states)[:, 0] - returns).square().mean().backward()
            self._value_optimizer.step()

    def _compute_loss(self, model: Any, inputs: Any) -> Tensor:
        advantages = inputs["advantages"][:, : inputs["completion_ids"].shape[1]]
        beta, self.beta = self.beta, 0.0  # the KL is in the rewards, so TRL must not add it again
        try:
            return super()._compute_loss(model, inputs | {"advantages": advantages})
        finally:
            self.beta = beta

    def _save_optimizer_and_scheduler(self, output_dir: str) -> None:
        super()._save_optimizer_and_scheduler(output_dir)
        parts = self._value_head.state_dict(), self._value_optimizer.state_dict()
        torch.save(parts, Path(output_dir, VALUE_FILE))

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        super()._load_optimizer_and_scheduler(checkpoint)
        if checkpoint:
            head, optimizer = torch.load(Path(checkpoint, VALUE_FILE), weights_only=True, map_location="cpu")
            self._value_head.load_state_dict(head)
            self._value_optimizer.load_state_dict(optimizer)


def estimate_advantages(rewards: Tensor, values: Tensor, gae_lambda: float) -> Tensor:
    """Generalised advantage estimation (Schulman et al., 2016), undiscounted. Both are zero past a reply."""
    advantages = rewards + nn.functional.pad(values[:, 1:], (0, 1)) - values
    for token in reversed(range(rewards.shape[1] - 1)):
        advantages[:, token] += gae_lambda * advantages[:, token + 1]
    return advantages


ONLINE_TRAINERS = {"rloo": RLOOTrainer, "grpo": GRPOTrainer, "ppo": PPOTrainer}
