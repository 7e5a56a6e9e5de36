"""Which queries one annotator is asked, and in what order. It reads no files."""

import hashlib
import heapq
import time
from collections.abc import Mapping, Sequence

from preflab.feedback.annotation.task import LabelingTask

# The order is fixed this far ahead, so that the clips prepared are the clips asked.
LOOKAHEAD = 4
# Someone whose last label arrived longer ago is taken to have stopped.
ACTIVE_SECONDS = 120.0


def draw(*names: object) -> float:
    """A number in [0, 1) that depends only on `names`: the same on every machine, after every restart."""
    text = "\0".join(map(str, names)).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=6).digest()) / 2**48


class QueryOrder:
    """The newest batch comes first; within it, half-covered queries; then the annotator's own shuffle."""

    def __init__(self, annotator: str, task: LabelingTask) -> None:
        self._annotator, self._task = annotator, task
        self._open: dict[str, bool] = {}  # query id -> whether others wait for this annotator's opinion
        self._heap: list[tuple[int, bool, float, str]] = []  # may hold queries that are no longer open
        self._batches: dict[str, tuple[int, int | None]] = {}  # query id -> batch, place in it
        self._gold = sorted(task.gold, key=lambda query_id: draw("order", annotator, query_id))
        self._last_heard: dict[str, float] = {}
        self._begun: dict[str, None] = {}  # the annotator owes these a second answer, whatever others do
        self._plan: list[str] = []
        self._held: str | None = None  # on screen, so asked even if others cover it meanwhile

    def __len__(self) -> int:
        return len(self._open) + (self._held is not None and self._held not in self._open)

    def hear_from(self, annotator: str) -> None:
        self._last_heard[annotator] = time.monotonic()

    def update(self, query_id: str, answers: Mapping[str, bool], *, is_begun: bool = False) -> None:
        """`answers` has everyone who answered the query, and whether that covers it: a skip does not."""
        self._begun.pop(query_id, None)
        if self._annotator in answers:
            self._open.pop(query_id, None)
            if self._held == query_id:
                self._held = None
        elif is_begun:
            self._begun[query_id], self._open[query_id] = None, False
        elif query_id in self._task.gold:
            self._open[query_id] = False
        else:
            cover = sum(answers.values())
            missing = self._wanted(query_id) - cover
            if missing > 0:
                self._open[query_id] = cover > 0 and self._is_my_turn(query_id, answers, missing)
                self._push(query_id)
            else:
                self._open.pop(query_id, None)

    def add_batch(self, number: int, query_ids: Sequence[str], *, is_own: bool) -> None:
        """Whoever added a batch follows its order. The others shuffle it, so as not to collide."""
        for place, query_id in enumerate(query_ids):
            self._batches[query_id] = (number, place if is_own else None)
            self._push(query_id)

    def replan(self) -> None:
        """Order the queries again, but for the one on screen."""
        for query_id in self._plan:
            self._push(query_id)
        self._plan = [] if self._held is None else [self._held]

    def put_first(self, query_id: str) -> None:
        self._held = query_id
        self._plan = [query_id, *(other for other in self._plan if other != query_id)]

    def plan(self, n_answered: int) -> list[str]:
        """The query to ask now, and those that follow it."""
        self._plan = [q for q in self._plan if q in self._open or q == self._held]
        while len(self._plan) <= LOOKAHEAD and (query_id := self._pick(n_answered + len(self._plan))):
            self._plan.append(query_id)
        self._held = self._plan[0] if self._plan else None
        return self._plan[: LOOKAHEAD + 1]

    def _pick(self, position: int) -> str | None:
        if begun := next((q for q in self._begun if q not in self._plan), None):
            return begun
        gold = [q for q in self._gold if q in self._open and q not in self._plan]
        # One gold query falls somewhere in each stretch of 1 / gold_rate, so that none can be foreseen.
        n_used = len(self._gold) - len(gold)
        if gold and n_used + draw("gold", self._annotator, n_used) < (position + 1) * self._task.gold_rate:
            return gold[0]
        while self._heap:
            query_id = heapq.heappop(self._heap)[-1]
            if query_id in self._open and query_id not in self._plan:
                return query_id
        return gold[0] if gold else None

    def _push(self, query_id: str) -> None:
        if query_id in self._open and query_id not in self._task.gold:
            batch, place = self._batches.get(query_id, (0, None))
            rank = draw("order", self._annotator, query_id) if place is None else place
            heapq.heappush(self._heap, (-batch, not self._open[query_id], rank, query_id))

    def _wanted(self, query_id: str) -> int:
        task = self._task
        return task.overlap if task.overlap > 1 and draw("overlap", query_id) < task.overlap_share else 1

    def _is_my_turn(self, query_id: str, answers: Mapping[str, bool], missing: int) -> bool:
        """If everyone at work hurried to a half-covered query, it would get too many labels."""
        since = time.monotonic() - ACTIVE_SECONDS
        others = [name for name, heard in self._last_heard.items() if heard > since and name not in answers]
        n_before_me = sum(draw(name, query_id) < draw(self._annotator, query_id) for name in others)
        return n_before_me < missing
