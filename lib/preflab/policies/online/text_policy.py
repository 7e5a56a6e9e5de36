"""A policy that sees only the state's sentence."""

from collections.abc import Sequence
from typing import Any

import torch
from gymnasium import Space, spaces
from torch import nn

from preflab.policies.online.game_policy import GamePolicy
from preflab.policies.online.sentence_encoders import Tokenizer, Trunk
from preflab.protocols import Turn


class TextPolicy(GamePolicy):
    """One trunk, with linear heads for the actor and the critic."""

    kind = "text PPO policy"

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        *,
        game: str,
        encoder: str,
        trans_model_name: str,
        max_length: int,
        hidden_size: int,
    ) -> None:
        reading = {"encoder": encoder, "trans_model_name": trans_model_name, "max_length": max_length}
        super().__init__(observation_space, action_space, game=game, hidden_size=hidden_size, **reading)
        self.tokenize = Tokenizer(trans_model_name, max_length)
        self.trunk = Trunk(encoder, trans_model_name, len(self.tokenize.pretrained), hidden_size)
        self.actor = nn.Linear(hidden_size, spaces.flatdim(action_space))
        self.critic = nn.Linear(hidden_size, 1)
        self.log_std = nn.Parameter(torch.zeros(spaces.flatdim(action_space)))  # of Box actions
        for weights in self.actor.parameters():
            weights.data *= 0.01  # so that it starts by trying all actions alike

    @torch.no_grad()
    def act(self, turns: Sequence[Turn]) -> list[Any]:
        outputs = self.actor(self.trunk([self.tokenize(turn.text) for turn in turns])).cpu().numpy()
        return [self.mode(row, turn.admissible) for row, turn in zip(outputs, turns, strict=True)]
