"""What a model supports, found with one short reply and one score. `preflab doctor` shows it."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from preflab.errors import InputError, InputWarning
from preflab.lm.answer_cache import CachedModel
from preflab.lm.backend import FAILED, REMARKS, Answer, said
from preflab.lm.dialect import SAMPLING
from preflab.lm.pool import ModelPool
from preflab.lm.spec import ModelSpec
from preflab.protocols import Prompt, is_reference

# Room for reasoning that has no opening mark to show its end. A local model's template shows it at once.
SERVER_TOKENS, LOCAL_TOKENS = 512, 16
_PROMPT = Prompt(
    messages=said(system="Be brief.", user="Is ice cold? Write A for yes or B for no, and nothing else."),
    temperature=0.7,
    top_p=0.9,
)
_HOW_SCORED = {
    "parsed": "Parsed from a reply, as there are no log-probabilities",
    "few_logprobs": "From fewer than 20 likeliest tokens",
}
Row = tuple[str, str, str, str]  # topic, status, text, remedy


def try_model(given: Any) -> list[Row]:
    rows: list[Row] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InputWarning)
        try:
            rows.extend(_findings(given))
        except InputError as error:
            rows.append(("scores" if rows else "model", "PROBLEM", str(error), ""))
    notes = dict.fromkeys(str(x.message) for x in caught if x.category is InputWarning)
    return rows + [("warning", "note", note, "") for note in notes]


def _findings(given: Any) -> Iterator[Row]:
    if is_reference(given):
        raise InputError("Give a model's name, its folder, or {name, base_url}. Your own class is not tried.")
    spec = ModelSpec.read(given)
    model = ModelPool().open({"max_retries": 1} | given if spec.is_server else given)
    assert isinstance(model, CachedModel)
    prompt, start = (
        replace(_PROMPT, max_new_tokens=SERVER_TOKENS if spec.is_server else LOCAL_TOKENS),
        time.time(),
    )
    ((_, reply),) = model.backend.generate([prompt])
    if FAILED in reply.remarks:
        raise InputError(f"{spec.name} gave no reply.")
    yield "model", "ok", f"{spec.name} replied {reply.value!r:.60} in {time.time() - start:.1f} s.", ""
    if "folded" in reply.remarks:
        yield "system", "absent", "System messages are folded into the first user message.", ""
    else:
        yield "system", "ok", "It takes a system message.", ""
    if spec.is_server:
        yield _sampling(reply)
    yield _thinking(spec, model, reply)
    ((_, scores),) = model.backend.score([prompt], [["A", "B"]], False)
    yield _scoring(spec, scores)


def _sampling(reply: Answer) -> Row:
    refused = [name for name in SAMPLING[::-1] if f"no_{name}" in reply.remarks]
    taken = [name for name in SAMPLING[::-1] if name not in refused]
    taken.append("max_completion_tokens" if "no_max_tokens" in reply.remarks else "max_tokens")
    left_out = f" Left out: {', '.join(refused)}." * bool(refused)
    return "settings", "absent" if refused else "ok", f"It takes {', '.join(taken)}.{left_out}", ""


def _thinking(spec: ModelSpec, model: CachedModel, reply: Answer) -> Row:
    if "unanswered" in reply.remarks:
        remedy = "Raise the model's max_reasoning_tokens, or set its thinking to false."
        return "thinking", "PROBLEM", f"It was still reasoning after {reply.reply_tokens:,} tokens.", remedy
    if "reasoned" not in reply.remarks:
        is_unclear = spec.is_server and "unfinished" in reply.remarks
        remedy = (
            "Its reply did not end. If that was reasoning, set the model's thinking to true." * is_unclear
        )
        return "thinking", "absent", "No reasoning came before the answer.", remedy
    text = "It reasons first, " + ("which is kept apart." if reply.reasoning else "which the server hides.")
    if spec.thinking is False:
        return "thinking", "PROBLEM", text, "It cannot be switched off here. Leave the model's thinking out."
    if spec.thinking is None and getattr(model.backend, "template_opens", False):
        remedy = "Set the model's thinking to true, or start the server with a reasoning parser."
        return "thinking", "PROBLEM", "Its reasoning has no opening mark, so may pass for a reply.", remedy
    return "thinking", "ok", text, ""


def _scoring(spec: ModelSpec, scores: Answer) -> Row:
    if "unscored" in scores.remarks:
        return "scores", "PROBLEM", f"The request {REMARKS['unscored']}.", "Do not let it judge or choose."
    plain = "From the 20 likeliest first tokens" if spec.is_server else "Exact log-likelihoods"
    text = next((words for remark, words in _HOW_SCORED.items() if remark in scores.remarks), plain)
    text += ", after its reasoning" * ("reasoned" in scores.remarks)
    return "scores", "ok", text + ", with thinking switched off" * ("direct" in scores.remarks) + ".", ""
