"""Single replies that are marked good or bad, as KTO learns from them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from preflab.data.labels.label import Dialogue, Labels
from preflab.data.text.chats import Chat, Chats
from preflab.errors import first_few


def rated_chats(shards: Sequence[Labels], revealed: str | None = None) -> Chats:
    """A rating above its scale's middle is good, and one below it bad. So are a comparison's two sides."""
    items, left_out = [], Counter[str]()
    for shard in shards:
        ratings = [label for label in shard if label.feedback_type == "evaluative"]
        for label in ratings:
            item = shard.queries[label.query_id].items[0] if label.query_id in shard.queries else None
            chat = item.messages if isinstance(item, Dialogue) else ()
            if not isinstance(label.value, int) or not label.scale:
                left_out["skips, and ratings without a scale"] += 1
            elif len(chat) < 2 or chat[-1].role != "assistant":
                left_out["ratings of other than a prompt and an assistant's reply"] += 1
            elif 2 * label.value == label.scale + 1:
                left_out["ratings in the middle of their scale"] += 1
            else:
                items.append(Chat(chat[:-1], (chat[-1].content,), is_good=2 * label.value > label.scale))
    if compared := [x for x in shards if any(label.value in ("left", "right") for label in x)]:
        pairs = Chats.from_labels(compared, revealed)
        left_out.update({x: n for x, n in pairs.left_out.items() if x != "evaluative feedback"})
        items += [replace(x, replies=(x.replies[side],), is_good=not side) for x in pairs for side in (0, 1)]
    return Chats(items, first_few([shard.name for shard in shards], 1), left_out)
