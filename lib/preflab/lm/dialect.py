"""What one server does not take, learned from its refusals, and requests in the form that it does."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from preflab.lm.backend import Messages, fold_system
from preflab.lm.endpoint import Refusal

TOP_LOGPROBS = 20  # the most that OpenAI allows, and vLLM by default
USUAL_CAP = 5
SAMPLING = ("seed", "top_p", "temperature")  # of those that one refusal names, the first goes
# Open servers read the first, and hosted ones the second.
NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "none"}
# The values that stand in for a refused one, from the nearest.
_FALLBACKS: dict[str, list[Any]] = {
    "reasoning_effort": ["minimal", "low"],
    "top_logprobs": list(range(TOP_LOGPROBS - 1, 0, -1)),
}
# Refusing one value of these says nothing of the next, so greedy decoding outlives too high a temperature.
_BY_VALUE = ("temperature", "top_p", *_FALLBACKS)


@dataclass
class Dialect:
    extra_body: Mapping[str, Any]
    refused: set[str | tuple[str, Any]] = field(default_factory=set)  # names, and names with a value

    def request(self, messages: Messages, limit: int, settings: Mapping[str, Any]) -> dict[str, Any]:
        sent = fold_system(messages) if "system" in self.refused else messages
        body: dict[str, Any] = {"messages": [{"role": x["role"], "content": x["content"]} for x in sent]}
        # The older name first, as some servers ignore its successor and would write without end.
        body["max_completion_tokens" if "max_tokens" in self.refused else "max_tokens"] = limit
        for name, wanted in settings.items():
            for value in () if name in self.refused else (wanted, *_FALLBACKS.get(name, ())):
                if name not in _BY_VALUE or (name, value) not in self.refused:
                    body[name] = value
                    break
        for name, value in self.extra_body.items():
            are_dicts = isinstance(value, dict) and isinstance(body.get(name), dict)
            body[name] = body[name] | value if are_dicts else value
        return {name: value for name, value in body.items() if value is not None}

    def learn(self, refusal: Refusal, request: Mapping[str, Any]) -> bool:
        """Whether the next request will differ. What the user put in extra_body is never left out."""
        before = len(self.refused)
        named = [x for x in (*NO_THINKING, *SAMPLING) if x in request and x not in self.extra_body]
        named = [x for x in named if refusal.names(x)]
        if refusal.reason == "system" and request["messages"][0]["role"] == "system":
            self.refused.add("system")
        elif refusal.reason == "max_tokens":
            self.refused.add("max_tokens")
        elif named:
            self.refused.add((named[0], request[named[0]]) if named[0] in _BY_VALUE else named[0])
        elif refusal.reason == "logprobs" and (asked := request.get("top_logprobs")):
            caps = [int(x) for x in re.findall(r"\b\d\d?\b", refusal.words) if 0 < int(x) < asked]
            if caps or refusal.names("top_logprobs"):
                cap = max(caps, default=USUAL_CAP if asked > USUAL_CAP else 0)
                self.refused |= {("top_logprobs", count) for count in range(cap + 1, TOP_LOGPROBS + 1)}
        return len(self.refused) > before
