"""The settings of offline training. The defaults suit short runs; the presets are Uni-RLHF's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self, get_args

from gymnasium import Space, spaces

from preflab.errors import InputError, check_choice, check_range
from preflab.nn.adam import cosine_decay
from preflab.nn.devices import Precision
from preflab.nn.encoders import Modality
from preflab.policies.offline.policy import check_actions
from preflab.protocols import Part, find_part, name_of

ALGORITHMS = {
    "iql": "preflab.policies:IQL",
    "cql": "preflab.policies:CQL",
    "td3bc": "preflab.policies:TD3BC",
    "bc": "preflab.policies:BehaviourCloning",
    "cpl": "preflab.policies:CPL",
    "discrete_iql": "preflab.policies:IQL",
    "discrete_cql": "preflab.policies:DiscreteCQL",
}
Preset = Literal["mujoco", "hopper", "hopper-medium-expert", "antmaze", "adroit"]

_SHARED = {"hidden_sizes": (256, 256), "learning_rate": 3e-4, "polyak": 0.005}
_BY_ALGORITHM: dict[str, dict[str, Any]] = {
    "iql": {"expectile": 0.7, "beta": 3.0},
    "cql": {"hidden_sizes": (256,) * 3, "cql_weight": 10.0, "policy_learning_rate": 3e-5, "lr_decay": False},
    "td3bc": {"lr_decay": False},
}
_BY_DOMAIN: dict[tuple[str, str], dict[str, Any]] = {
    ("hopper", "iql"): {"deterministic": True, "polyak": 0.001},
    ("hopper-medium-expert", "iql"): {"expectile": 0.5, "beta": 6.0},
    ("adroit", "iql"): {"expectile": 0.8, "actor_dropout": 0.1},
    ("adroit", "cql"): {"cql_weight": 1.0, "policy_learning_rate": 1e-4},
    ("antmaze", "iql"): {"expectile": 0.9, "beta": 10.0, "reward_shift": -1.0},
    ("antmaze", "td3bc"): {"reward_shift": -1.0},
    ("antmaze", "cql"): {
        "cql_weight": 5.0,
        "policy_learning_rate": 1e-4,
        "critic_hidden_sizes": (256,) * 5,
        "lagrange_gap": 0.8,
        "max_backup": True,
        "penalty_floor": -200.0,
        "reward_scale": 10.0,
        "reward_shift": -5.0,
        "normalize_states": False,
    },
}


@dataclass(frozen=True, kw_only=True)
class PolicyConfig:
    """The settings of `train_policy`. The defaults suit short runs, and `of` gives Uni-RLHF's presets."""

    algorithm: Part = "iql"
    algorithm_kwargs: Mapping[str, Any] = field(default_factory=dict, hash=False)  # its own options
    modality: Modality = "auto"
    n_frames: int = 4  # pixels: how many of the last images the policy sees
    n_updates: int = 10_000
    batch_size: int = 256
    hidden_sizes: Sequence[int] = (64, 64)
    critic_hidden_sizes: Sequence[int] | None = None  # None: hidden_sizes
    learning_rate: float = 3e-3
    policy_learning_rate: float | None = None  # None: learning_rate
    lr_decay: bool = True  # the policy's rate falls to zero along a cosine
    discount: float = 0.99
    polyak: float = 0.05  # the share of the critics that their targets take on at each update
    normalize_states: bool = True
    reward_scale: float = 1.0  # rewards are multiplied by this,
    reward_shift: float = 0.0  # and then this is added

    expectile: float = 0.8  # IQL: above 0.5, a state's value leans toward its best actions
    beta: float = 2.0  # IQL: how strongly the policy favours actions that did better than expected
    deterministic: bool = False  # IQL: clone by squared error, and not by likelihood
    actor_dropout: float = 0.0  # IQL: of the policy's hidden units, in training

    cql_weight: float = 1.0  # CQL: of the penalty on actions outside the data
    n_action_samples: int = 10  # CQL: from each of its three sources
    lagrange_gap: float | None = None  # CQL: tune the weight so that the penalty stays at this
    max_backup: bool = False  # CQL: back up the best of the sampled next actions
    penalty_floor: float | None = None  # CQL: a step's penalty is not pushed below this

    q_weight: float = 2.5  # TD3+BC's alpha: of the critic's advice, beside cloning

    device: str = "auto"
    precision: Precision = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        find_algorithm(self.algorithm)
        check_range(1, n_updates=self.n_updates, batch_size=self.batch_size)
        check_range(1, n_frames=self.n_frames, n_action_samples=self.n_action_samples)
        check_range(0, learning_rate=self.learning_rate, policy_learning_rate=self.policy_learning_rate)
        check_range(0, beta=self.beta, cql_weight=self.cql_weight, q_weight=self.q_weight)
        check_range(0, 1, discount=self.discount, expectile=self.expectile, polyak=self.polyak)
        check_range(0, 0.9, actor_dropout=self.actor_dropout)

    def algorithm_class(self, action_space: Space) -> Any:
        check_actions(action_space)
        is_discrete, name = isinstance(action_space, spaces.Discrete), name_of(self.algorithm)
        kind = find_algorithm("discrete_cql" if self.algorithm == "cql" and is_discrete else self.algorithm)
        fitting = (spaces.Discrete,) if self.algorithm == "discrete_iql" else kind.action_spaces
        if (spaces.Discrete if is_discrete else spaces.Box) not in fitting:
            raise InputError(
                f"algorithm {name!r} needs {'continuous' if is_discrete else 'discrete'} actions, and the "
                f"dataset's are {action_space}. iql, cql, bc and cpl take either kind."
                + ("" if is_discrete else " If they are choices, save them as integers.")
            )
        return kind

    def unused(self, action_space: Space | None = None) -> dict[str, str]:
        """The settings that this algorithm does not read, each with the reason."""
        kind = find_algorithm(self.algorithm) if action_space is None else self.algorithm_class(action_space)
        named = {option for name in ALGORITHMS for option in find_algorithm(name).options}
        if self.algorithm in ("bc", "cpl"):
            named |= {"critic_hidden_sizes", "discount", "polyak", "reward_scale", "reward_shift"}
        why = f"algorithm {name_of(self.algorithm)!r} does not read it (its own go in algorithm_kwargs)"
        return dict.fromkeys(sorted(named - set(kind.options)), why)

    def policy_rate(self, step: int) -> float:
        rate = self.learning_rate if self.policy_learning_rate is None else self.policy_learning_rate
        return rate * cosine_decay(step, self.n_updates) if self.lr_decay else rate

    @classmethod
    def of(cls, preset: Preset | None, algorithm: Part = "iql", **given: Any) -> Self:
        """The paper's settings for a domain, or else the defaults, under those `given` that are not None."""
        settings: dict[str, Any] = {}
        if preset is not None:
            check_choice("preset", preset, get_args(Preset))
            kind = find_algorithm(algorithm)  # a variant gets the settings of what it subclasses
            family = next((name for name in ALGORITHMS if issubclass(kind, find_algorithm(name))), "")
            family = family.removeprefix("discrete_")
            settings = _SHARED | _BY_ALGORITHM.get(family, {}) | _BY_DOMAIN.get((preset, family), {})
        return cls(algorithm=algorithm, **settings | {k: v for k, v in given.items() if v is not None})


def find_algorithm(algorithm: Part) -> Any:
    from preflab.policies.offline.algorithm import Algorithm  # which imports this module

    kind, what = find_part("algorithm", algorithm, ALGORITHMS), f"algorithm {name_of(algorithm)}"
    if not (isinstance(kind, type) and issubclass(kind, Algorithm)):
        raise InputError(f"{what} must be a subclass of preflab.policies.Algorithm, and not an instance.")
    if kind.losses is Algorithm.losses:
        raise InputError(f"{what} needs a method losses(batch, step).")
    return kind
