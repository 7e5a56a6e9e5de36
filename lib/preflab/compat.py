"""What an earlier release called things, and where they are now. Nothing else knows the old names."""

import sys
from collections.abc import Callable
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
MOVED_NAMES = {
    "preflab.feedback.judge": {"draw_pairs": "preflab.feedback:draw_pairs"},
    "preflab.plots": {
        "Exhibits": "preflab.plots:ReportWriter",
        "main_scores": "preflab.stats:normalized_scores",
        "Sources": "preflab.stats:Sources",
        "add_missing": "preflab.stats:add_missing",
        "add_published": "preflab.stats:add_published",
        "aggregate_scores": "preflab.stats:aggregate_scores",
        "compare_groups": "preflab.stats:compare_groups",
        "contrast_scores": "preflab.stats:contrast_scores",
        "default_groups": "preflab.stats:default_groups",
        "final_scores": "preflab.stats:final_scores",
        "find_missing": "preflab.stats:find_missing",
        "interquartile_mean": "preflab.stats:interquartile_mean",
        "performance_profile": "preflab.stats:performance_profile",
        "probability_of_improvement": "preflab.stats:probability_of_improvement",
        "profile_scores": "preflab.stats:profile_scores",
        "read_sources": "preflab.stats:read_sources",
        "select_metrics": "preflab.stats:select_metrics",
        "stratified_bootstrap": "preflab.stats:stratified_bootstrap",
        "warn_of_few_seeds": "preflab.stats:warn_of_few_seeds",
    },
    "preflab.synthesis": {
        "Classroom": "preflab.synthesis:StudentTrainer",
        "teach_course": "preflab.synthesis:train_student",
    },
}
# Parameters that a stage still takes, and hands on to the notebook that has their job now.
MOVED_PARAMETERS = {
    "labeling": """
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
""",
    "reward_learning": """
model: str | dict = "HuggingFaceTB/SmolLM2-135M-Instruct"
text_epochs: int = 1
text_learning_rate: float = 0.0005
heldout_share: float = 0.2
max_length: int = 2048
lora_rank: int = 8
lora_alpha: float = 16
load_in_8bit: bool = False
load_in_4bit: bool = False
""",
}
# By the notebook that takes over: its name for a parameter, and the old one.
RENAMED_PARAMETERS = {"text_reward": {"n_epochs": "text_epochs", "learning_rate": "text_learning_rate"}}


def forward(package: str, exported: list[str] | None = None) -> Callable[[str], Any]:
    """A `__getattr__` for the old names of `package`, which are also added to its `__all__`."""
    moved = MOVED_NAMES.get(package, {})
    if exported is not None:
        exported += moved

    def find(name: str) -> Any:
        if f"{package}.{name}" in MOVED_MODULES:
            return import_module(f"{package}.{name}")
        if name not in moved:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module, _, new_name = moved[name].partition(":")
        return getattr(import_module(module), new_name)

    return find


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
