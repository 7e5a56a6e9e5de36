"""Which of a folder's queries belong to one dataset or file, and which folder is that data's own."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from preflab.data import Episodes, LabelReader, Labels, Locator, Query, Segment, load_labels
from preflab.errors import counted, warn
from preflab.files import StrPath


class _Fit(NamedTuple):
    is_own: bool  # the folder was filled for this data, or for a part of it, or holds all of it
    n_answered: int
    n_queries: int


class QueryScope:
    """The queries about `episodes`, or else those among `queries`. With neither, all.

    Several files or datasets may share a folder of labels. A run then asks, analyses and exports only its own
    queries. Data in which a pair was edited gets a default folder of its own.
    """

    def __init__(self, episodes: Episodes | None = None, queries: Sequence[Query] | None = None) -> None:
        self._locator = Locator(episodes) if episodes else None
        self._ids = dict.fromkeys(map(content_id, queries)) if queries and not episodes else None

    def __contains__(self, query: object) -> bool:
        if not isinstance(query, Query):
            return False
        if self._locator:
            known = [item for item in query.items if isinstance(item, Segment) and item.fingerprint]
            return all(self._locator.find(segment) is not None for segment in known)
        return self._ids is None or content_id(query) in self._ids

    def read(self, folder: StrPath, *, gold: str = "gold", examples: str = "examples") -> Labels:
        """Its queries in `folder`, with their labels. Gold and examples may come from another file."""
        stored = load_labels(folder)
        shared = {x.query_id for x in stored if x.annotator in (gold, examples) and not self._locator}
        others = {x.id for x in stored.queries.values() if x.id not in shared and x not in self}
        if not others:
            return stored
        whose = "about another dataset" if self._locator else "from another file"
        way_out = "" if self._locator else f" To work on all, leave queries unset and set labels to {folder}."
        warn(
            f"{folder} also has {counted(len(others), 'query', 'queries')} {whose}, which this run does not "
            f"ask, analyse or export.{way_out}"
        )
        queries = [query for query in stored.queries.values() if query.id not in others]
        labels = [label for label in stored if label.query_id not in others]
        return Labels(labels, queries, name=stored.name, notes=stored.notes)

    def default_folder(self, parent: Path) -> Path:
        """A folder is named after its data's first episode or query, so that it is found as the data grows.

        Other data may start the same way, and then gets a longer name.
        """
        if self._locator:
            episodes = self._locator.episodes
            names = [re.sub(r"[^\w.-]", "_", f"{episodes.task}-{episodes.fingerprint(0)[:8]}")]
        else:
            names = [f"text-{query_id[1:9]}" for query_id in self._ids or ()] or ["text"]
        known = set(names)
        namesakes = [x for x in sorted(parent.glob("*")) if {x.name, x.name.partition("+")[0]} & known]
        fits = {folder: self._fit(folder) for folder in namesakes}
        folder = max(fits, key=fits.__getitem__, default=None)
        is_new = folder is None or not fits[folder].is_own
        if folder is None or is_new:
            folder = parent / names[0]
            folder = parent / f"{names[0]}+{self._digest()}" if folder.exists() else folder
        for other, fit in fits.items():
            if other != folder and fit.n_answered and (is_new or fit.is_own):
                warn(
                    f"Your labels go to {folder}. {other} was made for other data, and has answers to "
                    f"{fit.n_answered:,} of these queries. To carry on with those, set labels to it."
                )
        return folder

    def _fit(self, folder: Path) -> _Fit:
        # Each filling of the queue wrote a file.
        files = [LabelReader(path).read() for path in sorted(folder.glob("[!.]*.jsonl"))]
        fillings = [found for records in files if (found := [x for x in records if isinstance(x, Query)])]
        own = {query.id: content_id(query) for filling in fillings for query in filling if query in self}
        is_own = (
            not fillings
            or any(all(query.id in own for query in filling) for filling in fillings)
            or (self._ids is not None and self._ids.keys() <= set(own.values()))
        )
        answered = {x.query_id for records in files for x in records if not isinstance(x, Query)}
        return _Fit(is_own, len(answered & own.keys()), len(own))

    def _digest(self) -> str:
        episodes = self._locator.episodes if self._locator else None
        parts = map(episodes.fingerprint, range(len(episodes))) if episodes else self._ids or ()
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:8]


def content_id(query: Query) -> str:
    """An imported query's own id may be no more than its line number."""
    return Query.of(*query.items).id
