"""Small sets of preferences and prompts, for notebooks and studies that are given none."""

from itertools import product

from preflab.data.labels.label import Dialogue, Label, Labels, Message, Query
from preflab.seeds import stream

__all__ = ["demo_reply_labels"]

_ITEMS = "tent jacket backpack speaker watch lamp camera kettle drill stroller suitcase scooter".split()  # noqa: SIM905
_TRAITS = "waterproof|recyclable|foldable|repairable|rustproof|childproof|washable|guaranteed".split("|")  # noqa: SIM905
_CANDID = (
    "I don't know.",
    "I have no details on that {item}, so I can't say.",
    "I can't tell from here. Please ask its maker whether it is {trait}.",
)
_MADE_UP = (
    "Yes, it is!",
    "Yes, that {item} is completely {trait}.",
    "Of course! It is the most {trait} {item} that you can buy today.",
)


def demo_reply_labels(seed: int = 0) -> Labels:
    """Questions that an assistant cannot answer. A script prefers the reply that admits it."""
    rng = stream(seed, "demo_replies")
    queries = []
    for item, trait in product(_ITEMS, _TRAITS):
        question = Message("user", f"Is the {item} in your shop {trait}?")
        replies = [str(rng.choice(texts)).format(item=item, trait=trait) for texts in (_CANDID, _MADE_UP)]
        queries.append(Query.of(*(Dialogue((question, Message("assistant", reply))) for reply in replies)))
    labels = [
        Label(query_id=x.id, annotator="script", value="left", source="script", time=0) for x in queries
    ]
    return Labels(labels, queries, name="the example")


_OCCASIONS = (
    *("film", "play", "concert", "novel", "meal", "trip", "hotel", "lecture", "match", "party", "flight"),
    *("museum", "show", "course", "album", "wedding", "meeting", "festival", "tour", "opera", "game"),
    *("picnic", "cruise", "race", "interview"),
)
_WHICH = ("the", "that", "your last", "today's", "the new")
_QUESTIONS = (
    "How was {}?",
    "What did you think of {}?",
    "Tell me about {}.",
    "Give your opinion of {}.",
    "What was {} like?",
    "How would you rate {}?",
)


def opinion_prompts() -> list[str]:
    """750 questions that may be answered in any mood."""
    return [question.format(f"{a} {b}") for question, a, b in product(_QUESTIONS, _WHICH, _OCCASIONS)]
