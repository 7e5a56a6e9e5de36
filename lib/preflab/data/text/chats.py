"""Chats to learn from: a prompt with a chosen and a rejected reply, with one reply, or with none."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from preflab.data.containers import find_source, is_dataset_folder
from preflab.data.labels.choice_codes import THUMBS, Choices, check_choices
from preflab.data.labels.label import Dialogue, Label, Labels, Message, Query, Segment
from preflab.data.labels.text_labels import Verdicts
from preflab.data.text.columns import Columns, check_columns
from preflab.data.text.messages import Findings, read_messages
from preflab.data.text.text_records import at, describe, read_text_records
from preflab.errors import InputError, check_range, first_few, omissions, warn
from preflab.files import StrPath, one_or_many
from preflab.seeds import derive_seed, stream

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Chat", "Chats", "are_dialogues", "are_segments"]

IMMEDIATE = "base"  # the name that Liang et al. give to feedback with nothing revealed


@dataclass(frozen=True, slots=True)
class Chat:
    prompt: tuple[Message, ...]
    replies: tuple[str, ...]  # the chosen one first
    rejected_prompt: tuple[Message, ...] | None = None  # where the two are turns of different games or talks
    group: str = field(default="", compare=False)  # such as an episode, which is held out whole
    is_good: bool | None = None  # of a single reply that was rated

    @property
    def messages(self) -> list[dict[str, str]]:
        return [{"role": message.role, "content": message.content} for message in self.prompt]


class _Vote(NamedTuple):
    shard: int
    chat: Chat
    is_tie: bool


@dataclass(frozen=True)
class Chats:
    """Chats, and a count of what did not become one. There is always at least one."""

    items: Sequence[Chat]
    name: str = "the chats"  # for messages
    left_out: Counter[str] = field(default_factory=Counter)  # by reason
    ties: Sequence[Chat] = ()

    def __post_init__(self) -> None:
        if not self.items:
            raise InputError(f"{self.name}: nothing is left to train on.{omissions(self.left_out)}")

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Chat]:
        return iter(self.items)

    @classmethod
    def from_labels(
        cls, shards: Labels | Sequence[Labels], revealed: str | None = None, *, by_turns: bool = False
    ) -> Self:
        """A chosen and a rejected reply for each comparison that was made knowing `revealed`.

        With `by_turns`, a set in which most dialogues differ before their last message, such as an export of
        episodes, gives their `paired_turns`.
        """
        shards = [shards] if isinstance(shards, Labels) else shards
        name = _name_of([shard.name for shard in shards])
        modes = revealed_values(label for shard in shards for label in shard)
        if len(modes) > 1 or (modes and revealed is not None):
            revealed = pick_revealed(revealed, modes, name)
        by_turns = by_turns and _mostly_diverge([x for shard in shards for x in shard.queries.values()])
        left_out: Counter[str] = Counter()
        votes: dict[tuple, list[_Vote]] = defaultdict(list)
        for index, shard in enumerate(shards):
            if modes and revealed is not None and revealed not in revealed_values(shard):
                raise InputError(
                    f"{shard.name} has no comparisons for {name_modes([revealed])}. Leave it out."
                )
            for label in shard:
                if revealed is not None and label.revealed != revealed:
                    continue
                found = _pairs(label, shard.queries.get(label.query_id), by_turns)
                if isinstance(found, str):
                    left_out[found] += 1
                    continue
                for chat in found:
                    prompts = frozenset([chat.prompt, chat.rejected_prompt or chat.prompt])
                    key = prompts, frozenset(chat.replies), label.question
                    votes[key].append(_Vote(index, chat, label.value == "tie"))
        kept = [vote for own in votes.values() for vote in _across_shards(own, left_out)]
        items, ties = [x.chat for x in kept if not x.is_tie], [x.chat for x in kept if x.is_tie]
        left_out += Counter(ties=len(ties))
        return cls(items, name, left_out, ties)

    @classmethod
    def read(
        cls,
        paths: StrPath | Sequence[StrPath],
        *,
        columns: Columns | None = None,
        choices: Choices | None = None,
    ) -> Self:
        """Records with one reply or none, or a run's replies.jsonl. One marked bad is left out."""
        paths, left_out = one_or_many(paths), Counter[str]()
        items = [chat for path in paths for chat in _read_chats(path, columns, choices, left_out)]
        return cls(items, _name_of([str(path) for path in paths]), left_out)

    def keeping(self, items: Sequence[Chat], reason: str) -> Self:
        """Fewer chats, with the others counted under `reason`."""
        return type(self)(items, self.name, self.left_out + Counter({reason: len(self) - len(items)}))

    def best_worst(self, seed: int) -> Self:
        """For each prompt, the reply with the best record against that with the worst. A tie is a draw."""
        if any(chat.rejected_prompt for chat in self):
            raise InputError(
                f"best_worst needs replies to one prompt, and {self.name} compares whole dialogues."
            )
        outcomes: dict[tuple[Message, ...], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for chats, gain in [(self.items, 1), (self.ties, 0)]:
            for chat in chats:
                outcomes[chat.prompt][chat.replies[0]].append(gain)
                outcomes[chat.prompt][chat.replies[1]].append(-gain)
        items = []
        for prompt, games in outcomes.items():
            records = {reply: sum(gains) / len(gains) for reply, gains in games.items()}
            order = sorted(records)
            stream(seed, "best_worst", ascii(prompt)).shuffle(order)
            best, worst = max(order, key=records.__getitem__), min(order, key=records.__getitem__)
            if records[best] > records[worst]:
                items.append(Chat(prompt, (best, worst)))
        extremes = self.keeping(items, "pairs other than a prompt's best against its worst")
        wins = Counter(self.items)
        upheld = [chat for chat in items if wins[chat] >= wins[Chat(chat.prompt, chat.replies[::-1])]]
        return extremes.keeping(upheld, "prompts whose best reply lost to their worst")

    def split(self, heldout_share: float, seed: int) -> tuple[list[Chat], list[Chat]]:
        """Training chats and held-out ones, both shuffled. No group, or else no prompt, is on both sides."""
        check_range(0, 0.9, heldout_share=heldout_share)
        distinct = {chat.group or chat.prompt for chat in self}
        prompts = sorted(distinct, key=lambda x: (derive_seed(seed, ascii(x)), ascii(x)))
        heldout = set(prompts[: min(round(heldout_share * len(prompts)), len(prompts) - 1)])
        shuffled = [self.items[index] for index in stream(seed, "order").permutation(len(self))]
        train, test = (
            [x for x in shuffled if ((x.group or x.prompt) in heldout) == y] for y in (False, True)
        )
        return train, test

    def describe(self) -> str:
        kind = "pairs" if len(self.items[0].replies) == 2 else "chats"
        n_prompts = len({chat.prompt for chat in self})
        return f"There are {len(self):,} {kind}, on {n_prompts:,} prompts.{omissions(self.left_out)}"

    def preview(self, count: int = 3) -> "pd.DataFrame":
        """The last message of the first few prompts, and their replies."""
        import pandas as pd

        names = ("prompt", "chosen", "rejected")
        rows = [(chat.prompt[-1].content, *chat.replies) for chat in self.items[:count]]
        table = pd.DataFrame([dict(zip(names, row, strict=False)) for row in rows])
        if self.items[0].is_good is None:
            return table
        return table.rename(columns={"chosen": "reply"}).assign(
            is_good=[x.is_good for x in self.items[:count]]
        )


def revealed_values(labels: Iterable[Label]) -> list[str]:
    return sorted({label.revealed for label in labels if label.feedback_type == "comparative"})


def pick_revealed(revealed: str | None, modes: Sequence[str], name: str) -> str:
    """The stored value that the parameter `revealed` stands for."""
    wanted = "" if revealed == IMMEDIATE and IMMEDIATE not in modes else revealed
    if wanted is None or wanted not in modes:
        cause = "has several kinds of feedback" if wanted is None else f"has no comparisons for {revealed!r}"
        raise InputError(f"{name} {cause}. Set revealed to one of: {name_modes(modes) or 'None'}.")
    return wanted


def name_modes(modes: Sequence[str]) -> str:
    return ", ".join(mode or f"{IMMEDIATE} (immediate)" for mode in modes)


def check_pooling(modes: Sequence[str], name: str, advice: str) -> None:
    """First and second answers may be pooled, with a warning. Two lengths of hindsight may not."""
    if sum(mode.startswith("next ") for mode in modes) > 1:
        raise InputError(f"{name} has several lengths of hindsight: {name_modes(modes)}. {advice}")
    if len(modes) > 1:
        warn(f"{name} has several kinds of feedback, which are pooled: {name_modes(modes)}. {advice}")


def are_dialogues(labels: Labels) -> bool:
    """Whether there are queries, and every item of every one is a dialogue."""
    items = [item for query in labels.queries.values() for item in query.items]
    return bool(items) and all(isinstance(item, Dialogue) for item in items)


def are_segments(labels: Labels) -> bool:
    """Whether any query shows a segment, and so needs a dataset."""
    return any(isinstance(item, Segment) for query in labels.queries.values() for item in query.items)


def _name_of(names: Sequence[str]) -> str:
    if not names:
        raise InputError("The list of inputs is empty.")
    return first_few(names, 1)


def _across_shards(votes: list[_Vote], left_out: Counter[str]) -> list[_Vote]:
    """Of the votes on one pair, the first shard's; or none, if shards disagree."""
    first = [vote for vote in votes if vote.shard == votes[0].shard]
    if len(first) == len(votes):
        return votes
    if len({None if vote.is_tie else vote.chat.replies for vote in votes}) > 1:
        left_out["conflicts between shards"] += len(votes)
        return []
    left_out["repeats of another shard"] += len(votes) - len(first)
    return first


def paired_turns(chosen: Sequence[Chat], rejected: Sequence[Chat]) -> list[Chat]:
    """The turns of the shorter side, each with the turn that lies as far into the other.

    The mean loss of such pairs stands in for that of the whole sides, as in Wallace et al. (2023).
    """
    count, pairs = min(len(chosen), len(rejected)), []
    for place in range(count):
        won, lost = (side[place * len(side) // count] for side in (chosen, rejected))
        if won != lost:
            other = None if lost.prompt == won.prompt else lost.prompt
            pairs.append(Chat(won.prompt, won.replies + lost.replies, other, won.group))
    return pairs


def _mostly_diverge(queries: Sequence[Query]) -> bool:
    openings = [{x.messages[:-1] for x in query.items if isinstance(x, Dialogue)} for query in queries]
    return 2 * sum(len(own) > 1 for own in openings) > len(openings)


def _turns(messages: tuple[Message, ...], group: str) -> list[Chat]:
    places = [place for place, message in enumerate(messages) if place and message.role == "assistant"]
    return [Chat(messages[:place], (messages[place].content,), group=group) for place in places]


def _pairs(label: Label, query: Query | None, by_turns: bool) -> list[Chat] | str:
    """Or why there are none."""
    if label.feedback_type != "comparative":
        return f"{label.feedback_type} feedback"
    if label.value == "skip":
        return "skips"
    sides = [item.messages for item in query.items if isinstance(item, Dialogue)] if query else []
    if len(sides) != 2:
        return "queries that are not two dialogues"
    chosen, rejected = sides[::-1] if label.value == "right" else sides
    if chosen == rejected:
        return "identical replies"
    if any(len(side) < 2 or side[-1].role != "assistant" for side in sides):
        return "dialogues that are not a prompt and an assistant's reply"
    if chosen[:-1] != rejected[:-1]:
        turns = by_turns and paired_turns(_turns(chosen, label.query_id), _turns(rejected, ""))
        return turns or "dialogues that differ before their last message"
    return [Chat(chosen[:-1], (chosen[-1].content, rejected[-1].content))]


def _read_chats(
    path: StrPath, columns: Columns | None, choices: Choices | None, left_out: Counter[str]
) -> Iterator[Chat]:
    source, findings = find_source(path, "replies.jsonl"), Findings()
    if isinstance(source, Path) and source.is_dir() and not is_dataset_folder(source):
        raise InputError(f"{path} is a folder, but no run or dataset. Name a file of chats.")
    records = read_text_records(source, mapped := check_columns(columns), findings)
    verdicts = Verdicts(records, mapped, check_choices(choices), findings)
    for record in records:
        with at(record.place):
            messages = record.chats[0] or ()
            if len(record.chats) > 1 and "messages" in record.flat.fields:  # a set of pairs may have both
                messages = read_messages(record.flat.fields["messages"], "messages", "user", findings)
                findings.unread.pop("messages", None)
                findings.remark("Only messages is read. To learn from its pairs, give it as labels.")
            elif len(record.chats) > 1:
                raise InputError('expected {"messages": [...]}. Give chosen and rejected replies as labels.')
            elif any(verdict == THUMBS["bad"] for _, verdict in verdicts.of(record)):
                left_out["replies that are marked bad"] += 1
                continue
            if messages[-1].role != "assistant":
                yield Chat(messages, ())
            elif len(messages) == 1:
                raise InputError("the reply has no prompt before it.")
            else:
                yield Chat(messages[:-1], (messages[-1].content,))
    for note in describe(findings, source):
        warn(note)
