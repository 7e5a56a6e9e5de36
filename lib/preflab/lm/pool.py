"""Opening the language models of one run."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from preflab.errors import InputError, check_range
from preflab.files import StrPath
from preflab.lm.answer_cache import AnswerCache, CachedModel
from preflab.lm.backend import REMARKS, Backend
from preflab.lm.spec import ModelSpec
from preflab.paths import locate
from preflab.protocols import LanguageModel, is_reference, load_part

if TYPE_CHECKING:
    from preflab.nn.devices import Precision
    from preflab.runs import Run


# Metrics that only a run with such requests has.
_RECORDED = {
    "unanswered": "cut_off_in_reasoning",
    "few_logprobs": "requests_with_few_logprobs",
    **{f"no_{name}": f"requests_without_{name}" for name in ("temperature", "top_p", "seed")},
}


class ModelPool:
    """Models that share a cache of answers, a count of tokens and a budget.

    Answers are kept in `folder`, which belongs to one run, and in `cache_dir`, which runs may share.

    An answer's key is the request and all that affects it: the weights' commit or files, the adapter, the
    precision and the device, or else the server, its model and `extra_body`. Scored options count as reply
    tokens. A failed reply counts against `token_budget` in that attempt only.
    """

    def __init__(
        self,
        folder: StrPath | None = None,
        *,
        device: str = "auto",
        precision: "Precision" = "auto",
        cache_dir: StrPath | None = None,
        token_budget: int | None = None,
    ) -> None:
        check_range(1, token_budget=token_budget)
        self._device, self._precision = device, precision
        own = Path(folder).expanduser() if folder else None
        self._cache = AnswerCache(own, locate(cache_dir) if cache_dir else None, token_budget)

    def open(self, model: Any, *, load_in_8bit: bool = False, load_in_4bit: bool = False) -> LanguageModel:
        """From a name, a folder, a dict, `module:name` or an object. Your own objects are not cached."""
        if is_reference(model) or not isinstance(model, str | dict | Path):
            if not isinstance(found := load_part(model), LanguageModel):
                raise InputError(f"model {model!r} needs generate(prompts) and score(prompts, options).")
            return found
        spec = ModelSpec.read(model, load_in_8bit=load_in_8bit, load_in_4bit=load_in_4bit)
        backend: Backend
        if spec.is_server:
            from preflab.lm.server import ServerBackend

            backend = ServerBackend(spec)
        else:
            from preflab.lm.local import LocalBackend  # torch loads only for a local model

            backend = LocalBackend(spec, self._device, self._precision)
        return CachedModel(spec.adapter or spec.name, backend, self._cache)

    @property
    def usage(self) -> dict[str, int]:
        """Totals over the distinct requests so far."""
        counts, remarks = self._cache.counts, self._cache.remarks
        totals = {name: counts[name] for name in ("requests", "prompt_tokens", "reply_tokens")}
        totals["shortened_prompts"] = remarks["dropped"] + remarks["cut"]
        rare = {metric: remarks[remark] for remark, metric in _RECORDED.items()}
        rare["refused_requests"] = len(self._cache.refused)
        return totals | {"failed_replies": len(self._cache.failed)} | {x: n for x, n in rare.items() if n}

    def report(self, run: "Run") -> None:
        """Record the usage, and say all that befell the requests. Without requests, nothing."""
        counts, n_failed = self._cache.counts, len(self._cache.failed)
        if not counts["requests"] and not n_failed:
            return
        for name, value in self.usage.items():
            run.record(name, value)
        text = (
            f"The language models answered {counts['requests']:,} distinct requests, with "
            f"{counts['prompt_tokens']:,} tokens of prompts and {counts['reply_tokens']:,} of replies."
        )
        if free := counts["prompt_tokens"] + counts["reply_tokens"] - counts["paid_tokens"]:
            text += f" Of these tokens, {free:,} were found in cache_dir."
        for remark, wording in REMARKS.items():
            if count := self._cache.remarks[remark]:
                text += f" {count:,} of the requests {wording}."
        if n_failed:
            text += (
                f" The reply failed for {n_failed:,} more, so the results rest on an empty reply or equal "
                "scores in its place. Run again to ask for what is missing."
            )
        if n_refused := len(self._cache.refused):
            text += f" The server's content filter refused {n_refused:,} of those."
        run.say(text)
        run.repeat(f"{n_failed:,} of a server's replies failed" if n_failed else "")
