"""What an earlier release called things, and where they are now. Nothing else knows the old names."""

import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED_MODULES = {
    "preflab.consult": "preflab.hindsight",
    "preflab.consult.exports": "preflab.hindsight.exports",
    "preflab.consult.wording": "preflab.hindsight.wording",
    "preflab.data.demo_replies": "preflab.data.text.demo_replies",
    "preflab.data.text_pairs": "preflab.data.text.chats",
    "preflab.feedback.customer_study": "preflab.hindsight.customer_study",
    "preflab.feedback.hindsight": "preflab.feedback.revealed",
    "preflab.feedback.judge_demo": "preflab.feedback.judge.judge_demo",
    "preflab.policies.tuning": "preflab.finetune",
}
_STATISTICS = """Sources add_missing add_published aggregate_scores compare_groups contrast_scores
default_groups final_scores find_missing interquartile_mean performance_profile probability_of_improvement
profile_scores read_sources select_metrics stratified_bootstrap warn_of_few_seeds"""
MOVED_NAMES = {
    "preflab.feedback.judge": {"draw_pairs": "preflab.feedback:draw_pairs"},
    "preflab.plots": {
        "Exhibits": "preflab.plots:ReportWriter",
        "main_scores": "preflab.stats:normalized_scores",
        **{name: f"preflab.stats:{name}" for name in _STATISTICS.split()},
    },
    "preflab.synthesis": {
        "Classroom": "preflab.synthesis:StudentTrainer",
        "teach_course": "preflab.synthesis:train_student",
    },
}
# Parameters that a stage still takes, and hands on to the notebook that has their job now.
MOVED_PARAMETERS = {
    "labeling": ("for annotate or judge, where teacher is human or judge", """
model: str | dict = "HuggingFaceTB/SmolLM2-135M-Instruct"
rubric: str = "The better one does what was asked: correctly, honestly, and without waste."
explain: bool = False
tie_within: float = 0.01
load_in_8bit: bool = False
load_in_4bit: bool = False
precision: Literal["auto", "fp32", "bf16"] = "auto"
cache_dir: str | None = None
token_budget: int | None = None
annotator: str = "me"
feedback_type: Literal["comparative", "attribute", "evaluative", "keypoint", "visual"] = "comparative"
questions: list[str] = []
scale: int = 5
instructions: str = ""
overlap: int = 1
overlap_share: float = 1.0
n_gold: int = 0
gold_rate: float = 0.1
"""),
    "reward_learning": ("for text_reward, where labels are on dialogues", """
model: str | dict = "HuggingFaceTB/SmolLM2-135M-Instruct"
text_epochs: int = 1
text_learning_rate: float = 0.0005
heldout_share: float = 0.2
max_length: int = 2048
lora_rank: int = 8
lora_alpha: float = 16
load_in_8bit: bool = False
load_in_4bit: bool = False
"""),
}  # fmt: skip
METHODS = ["auto", "mlp", "cnn", "transformer", *(f"transformer{n}" for n in "123"), "sft", "dpo", "simpo"]
METHODS += ["rloo", "iql", "cql", "td3bc", "bc", "discrete_iql", "discrete_cql"]
# By the notebook that takes over: its name for a parameter, and the old one, or "" for none.
RENAMED_PARAMETERS = {
    "text_reward": {"n_epochs": "text_epochs", "learning_rate": "text_learning_rate", "ensemble_size": ""}
}


def exports(package: dict[str, Any], lazy: Mapping[str, str] = {}) -> list[str]:
    """A package's `__all__`, from its `globals()`: what it imports, its old names, and the `lazy` ones.

    `lazy` gives the module, within the package, of each name that loads on first use.
    """
    prefix = package["__name__"]
    later = {name: f"{prefix}.{home}:{name}" for name, home in lazy.items()} | MOVED_NAMES.get(prefix, {})

    def find(name: str) -> Any:
        if name in later:
            module, _, new_name = later[name].partition(":")
            return getattr(import_module(module), new_name)
        if f"{prefix}.{name}" in (*MOVED_MODULES, "preflab.synthesis"):
            return import_module(f"{prefix}.{name}")
        raise AttributeError(f"module {prefix!r} has no attribute {name!r}")

    own = [name for name, value in package.items() if name[0] != "_" and not isinstance(value, ModuleType)]
    package.update(__getattr__=find, __dir__=lambda: [*package, *later])
    return [name for name in [*own, *later] if name != "TYPE_CHECKING"]


def upgrade_checkpoint(saved: Any) -> dict[str, Any]:
    """In version 1, each learner had a layout of its own."""
    if isinstance(saved, tuple):
        saved = dict(zip(("learner", "optimizer", "losses"), saved, strict=True))
    if "version" in saved:
        return saved
    history = next(saved[name] for name in ("history", "curve", "rows", "losses") if name in saved)
    done = history[-1]["step"] if "rows" in saved else len(history)
    return {"version": 1, "done": done, "history": history} | saved


class _MovedModules:
    """An import hook that answers only for `MOVED_MODULES`, with the module that took the old one's place."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED_MODULES else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED_MODULES[module.__name__])


# First, or `preflab.consult.exports` would be loaded a second time from its new package's folder.
sys.meta_path.insert(0, _MovedModules())
