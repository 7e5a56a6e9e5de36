"""Labels on text: each record's verdict on its replies becomes comparisons, or for one reply a rating."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

from preflab.data.containers import Source
from preflab.data.labels.choice_codes import (
    THUMBS,
    ambiguous,
    choice_of,
    code_of,
    first_number,
    place_by_name,
)
from preflab.data.labels.label import Dialogue, Label, Labels, Query
from preflab.data.text.columns import CHATS, NUMBERED_ANNOTATOR, VERDICTS, Names, bare
from preflab.data.text.messages import Findings
from preflab.data.text.text_records import TextRecord, at, describe, listed, read_text_records
from preflab.errors import InputError

Codes = Mapping[str, str | int]
Standing = list[float | None]  # of each reply: higher is better
Verdict = (
    Standing | range | int | str
)  # or the places of the winners; or one reply's rating; or "tie" or "skip"

_PANDALM_CODES: Codes = {"0": "tie", "1": "left", "2": "right"}
_TRUTH: Codes = {"true": THUMBS["good"], "false": THUMBS["bad"], **THUMBS}
_NO_ANSWER = ("", "none", "null", "nan", "n/a", "na")
_DECIMAL_COMMA = re.compile(r",(?=\d{1,2}$)")
_OTHER_SIDE: dict[Any, Any] = {"left": "right", "right": "left"}


def read_text_labels(source: Source, mapped: Mapping[str, Names], codes: Codes) -> Labels:
    findings = Findings()
    records = read_text_records(source, mapped, findings)
    if not records:
        raise InputError(" ".join([f"{source} holds no labels or pairs.", *findings.remarks]))
    if is_pandalm := not mapped and all(
        x.flat.fields.keys() >= {"idx", "instruction", "response1"} for x in records
    ):
        findings.unread.pop("idx", None)
    verdicts = Verdicts(records, mapped, codes or (_PANDALM_CODES if is_pandalm else {}), findings)
    gathered = _Gathered()
    for record in records:
        with at(record.place):
            ids = ("idx",) if is_pandalm else record.layout.query_id
            given = list(verdicts.of(record))
            source_kind = (
                "person" if is_pandalm or record.flat.questions or record.flat.is_cancelled else "unknown"
            )
            for sides in _sides(record):
                query = Query.of(*(Dialogue(record.chats[side] or ()) for side in sides))
                if ids:
                    suffix = "-{}-{}".format(*sides) if len(record.chats) > 2 else ""
                    query = replace(query, id="-".join(str(record.flat.fields[x]) for x in ids) + suffix)
                answers = [(name, own) for name, verdict in given if (own := verdicts.answer(verdict, sides))]
                if answers or not given:
                    gathered.add(query, [(name, own | {"source": source_kind}) for name, own in answers])
    if gathered.n_repeats:
        findings.remark(f"Skipped what repeats an earlier record and has no label ({gathered.n_repeats:,}).")
    return Labels(gathered.labels, gathered.queries.values(), notes=describe(findings, source))


def _sides(record: TextRecord) -> list[tuple[int, ...]]:
    present = [index for index, chat in enumerate(record.chats) if chat]
    return list(combinations(present, min(len(record.chats), 2)))


class _Gathered:
    """People's votes on one pair share its query, whichever way round a record has it."""

    def __init__(self) -> None:
        self.queries: dict[str, Query] = {}
        self.labels: list[Label] = []
        self.n_repeats = 0
        self._n_votes: Counter[tuple[str, str]] = Counter()

    def add(self, query: Query, answers: list[tuple[str, dict[str, Any]]]) -> None:
        if self.queries.get(query.id, query) != query:
            raise InputError(f"the id {query.id} occurs twice, with other text.")
        is_named = any(name != "imported" for name, _ in answers) and query.id not in self.queries
        if (
            is_named
            and len(query.items) == 2
            and (turned := self.queries.get(Query.of(*query.items[::-1]).id))
        ):
            answers = [(name, x | {"value": _OTHER_SIDE.get(x["value"], x["value"])}) for name, x in answers]
            query = turned
        self.n_repeats += not answers and query.id in self.queries
        self.queries[query.id] = query
        for name, answer in answers:
            self._n_votes[query.id, name] += 1
            # A repeated pair is a query of its own, or its second label would replace its first.
            count = self._n_votes[query.id, name]
            own = query if count == 1 else replace(query, id=f"{query.id}-{count}")
            self.queries[own.id] = own
            self.labels.append(Label(query_id=own.id, annotator=name, time=0.0, **answer))


class Verdicts:
    """What a code means is settled over the whole file, since one record seldom shows it."""

    def __init__(
        self, records: list[TextRecord], mapped: Mapping[str, Names], codes: Codes, findings: Findings
    ) -> None:
        self._codes, self._findings = codes, findings
        self._is_mapped = bool(codes or mapped.keys() & set(VERDICTS))
        self._scale = max([2, *(meaning for meaning in codes.values() if isinstance(meaning, int))])
        self._most = max((len(record.chats) for record in records), default=0)
        self._seen: dict[str, set[str]] = defaultdict(set)  # by field
        for record in records:
            for name in record.layout.choice + record.layout.order:
                value = record.flat.fields[name]
                self._seen[name] |= set(map(code_of, value if isinstance(value, list | dict) else [value]))

    def of(self, record: TextRecord) -> Iterator[tuple[str, Verdict]]:
        """By annotator."""
        layout, fields = record.layout, record.flat.fields
        who = " ".join(str(fields[name]) for name in layout.annotator if fields[name] not in (None, ""))
        who = who or "imported"
        if record.flat.is_cancelled:
            yield who, "skip"
        elif layout.chosen:
            yield who, range(sum(len(listed(fields[name])) for name in layout.chosen))
        elif (names := layout.ranks or layout.scores) and len(record.chats) < 2 and not self._is_mapped:
            self._findings.skip(names[0], fields[names[0]])
        elif names:
            values = fields[names[0]] if len(names) == 1 else [fields[name] for name in names]
            yield who, _standing(values, -1 if layout.ranks else 1, names[0], len(record.chats))
        for name in layout.choice + layout.order:
            value, own = (
                fields[name],
                name if len(layout.choice) > 1 or NUMBERED_ANNOTATOR.fullmatch(bare(name)) else who,
            )
            if isinstance(value, list | dict) and value and len(record.chats) > 1:
                yield own, self._ranking(value, name, record)
            elif value not in ([], {}) and (
                code_of(value) not in _NO_ANSWER or code_of(value) in self._codes
            ):
                try:
                    yield own, self._single(code_of(value), name, record)
                except InputError as error:
                    if (
                        self._is_mapped
                        or len(record.chats) > 1
                        or not set(map(bare, layout.used)) & set(CHATS)
                    ):
                        raise
                    self._findings.remark(str(error))  # beside whole chats, a label may be about anything

    def answer(self, verdict: Verdict, sides: tuple[int, ...]) -> dict[str, Any] | None:
        """A label's fields for these replies, unless the verdict says nothing of them."""
        if len(sides) == 1:
            return {"value": verdict, "feedback_type": "evaluative", "scale": self._scale}
        if isinstance(verdict, str):
            return {"value": verdict}
        if isinstance(verdict, int | range):
            won = [side in verdict if isinstance(verdict, range) else side == verdict for side in sides]
            return {"value": "left" if won[0] else "right"} if won[0] != won[1] else None
        left, right = (verdict[side] for side in sides)
        if left is None or right is None:
            self._findings.remark("Replies without a rank or score are not compared.")
            return None
        return {"value": "tie" if left == right else "left" if left > right else "right"}

    def _single(self, code: str, name: str, record: TextRecord) -> Verdict:
        is_rating = len(record.chats) == 1
        meaning = self._codes.get(code) or (_TRUTH.get(code) if is_rating else choice_of(code))
        if meaning == "skip" or (meaning and isinstance(meaning, int) == is_rating):
            return {"left": 0, "right": 1}.get(str(meaning), meaning)
        if is_rating:
            raise ambiguous(name, self._seen[name] - {*_NO_ANSWER}, "'good' or 'bad'")
        return self._place(code, name, record)

    def _place(self, code: str, name: str, record: TextRecord) -> int:
        names, count = record.layout.replies, len(record.chats)
        if len(names) == 1:  # Label Studio ranks a list's items by their ids
            ids = record.flat.fields.get(f"{names[0].rpartition('.')[0]}.id")
            if isinstance(ids, list) and code in map(code_of, ids):
                return list(map(code_of, ids)).index(code)
        if (place := place_by_name(code, names, count)) is not None:
            return place
        unknown = {x for x in self._seen[name] if x not in (*_NO_ANSWER, *self._codes) and not choice_of(x)}
        if all(x.isdecimal() for x in unknown) and not self._codes:
            first = first_number(set(map(int, unknown)), names, self._most)
            if first is not None and int(code) - first < count:
                if len(names) == 1:
                    self._findings.remark(f"{name} is taken to number the replies from {first}.")
                return int(code) - first
        unknown = {x for x in unknown if place_by_name(x, names, count) is None}
        raise ambiguous(name, unknown or {code}, "'left', 'right', 'tie' or 'skip'")

    def _ranking(self, value: list[Any] | dict[str, Any], name: str, record: TextRecord) -> Standing:
        is_plain = name in record.layout.order or name in record.flat.questions
        if not (is_plain or bare(name) == "ranking") or len(set(map(code_of, value))) < len(value):
            raise InputError(
                f"{name} is {value!r:.60}, which may be votes, an order, ranks or scores. Say which, as "
                f"columns={{'order': {name!r}}} or with 'ranks' or 'scores'. "
                "Give each vote a record of its own."
            )
        is_numbers = isinstance(value, list) and all(code_of(item).isdecimal() for item in value)
        ranks = value if isinstance(value, dict) else {item: rank for rank, item in enumerate(value)}
        standing: list[Any] = [None] * len(record.chats)
        for item, rank in ranks.items():
            standing[self._place(code_of(item), name, record)] = rank
        if is_numbers and not is_plain and [int(x) - min(map(int, value)) for x in value] != standing:
            raise InputError(
                f"{name} is {value}, which may list the replies from best to worst, or give each its rank. "
                f"Say which, as columns={{'order': {name!r}}} or columns={{'ranks': {name!r}}}."
            )
        return _standing(standing, -1, name, len(record.chats))


def _standing(values: Any, sign: int, name: str, count: int) -> Standing:
    if count < 2 or not isinstance(values, list) or len(values) != count:
        raise InputError(f"{name} must have a number for each of two or more replies, not {values!r:.60}.")
    try:
        numbers = [
            math.nan
            if code_of(x) in _NO_ANSWER
            else float(_DECIMAL_COMMA.sub(".", str(x)) if isinstance(x, str) else x)
            for x in values
        ]
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers, not {values!r:.60}.") from None
    return [None if math.isnan(number) else sign * number for number in numbers]
