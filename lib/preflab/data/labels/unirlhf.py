"""Uni-RLHF's published label folders: three pickled arrays for each set of comparisons."""

import hashlib
import pickle
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from preflab.data.labels.label import Choice, Indexing, Label, Labels, Query, Segment, Source
from preflab.errors import InputError, counted

MAX_PICKLE_BYTES = 64 * 2**20

_NAME = re.compile(
    r"(?P<kind>human_label|fake_label|indices_[12])_"
    r"(?P<set>domain_(?P<domain>.+?)_env_(?P<task>.+)_num_\d+_len_(?P<length>[1-9]\d*)(_\w+)?\.pkl)"
)
_CODES: dict[str, dict[Any, Choice]] = {
    "human_label": {(0,): "left", (1,): "right", (-1,): "tie"},
    "fake_label": {(1, 0): "left", (0, 1): "right", (0.5, 0.5): "tie"},
}
_AUTHORS: dict[str, tuple[str, Source]] = {
    "human_label": ("crowd", "person"),
    "fake_label": ("scripted", "script"),
}


def indexing_of(domain: str) -> Indexing:
    return "raw" if domain.lower() == "atari" else "qlearning"


def label_files(folder: Path) -> list[re.Match[str]]:
    """The parsed names of the Uni-RLHF files in a folder."""
    return [match for file in sorted(folder.iterdir()) if (match := _NAME.fullmatch(file.name))]


def read_unirlhf(folder: Path) -> Labels:
    files = label_files(folder)
    if len(tasks := sorted({name["task"] for name in files})) > 1:
        raise InputError(f"{folder} mixes labels of {', '.join(tasks)}. Give each task a folder of its own.")
    answered = {name["set"] for name in files if name["kind"] in _CODES}
    queries, labels = [], []
    seen: Counter[tuple[str, str]] = Counter()
    for name in files:
        if name["set"] not in answered:
            raise InputError(f"{folder / name[0]} has no human_label or fake_label file beside it.")
        if name["kind"] not in _CODES:
            continue
        (annotator, source), length = _AUTHORS[name["kind"]], int(name["length"])
        indexing = indexing_of(name["domain"])
        values = _read_choices(folder / name[0], _CODES[name["kind"]])
        sides = [_read_starts(folder / f"indices_{side}_{name['set']}", len(values)) for side in (1, 2)]
        for first, second, value in zip(*sides, values, strict=True):
            pair = f"q{first}-{second}-{length}"
            seen[name["kind"], pair] += 1
            # A repeated pair is a query of its own, or its second label would replace its first.
            query_id = pair if (count := seen[name["kind"], pair]) == 1 else f"{pair}-{count}"
            items = (Segment(start=first, length=length), Segment(start=second, length=length))
            queries.append(Query(id=query_id, items=items, indexing=indexing, task=tasks[0]))
            labels.append(Label(query_id=query_id, annotator=annotator, value=value, source=source, time=0.0))
    return Labels(labels, queries)


def write_unirlhf(
    folder: Path, votes: Sequence[tuple[int, int, Any]], *, task: str, length: int, scripted: bool
) -> None:
    """Write votes, each two qlearning rows and a choice, as one set of files in a new folder."""
    kind = "fake_label" if scripted else "human_label"
    codes = {choice: code if scripted else code[0] for code, choice in _CODES[kind].items()}
    first, second, choices = zip(*votes, strict=True)
    arrays = {
        "indices_1": np.array(first, dtype=np.int64),
        "indices_2": np.array(second, dtype=np.int64),
        kind: np.array([codes[choice] for choice in choices], dtype=np.float64 if scripted else np.int64),
    }
    set_id = hashlib.sha256(repr(votes).encode()).hexdigest()[:32]
    task = re.sub(r"[^\w.-]", "-", task)[:100]
    folder.mkdir()
    for name, array in arrays.items():
        # Both NumPy 1, which Uni-RLHF runs on, and NumPy 2 load the old module name. Protocol 3 spells
        # it as a line of text.
        content = pickle.dumps(array, protocol=3).replace(b"cnumpy._core.", b"cnumpy.core.", 1)
        file = folder / f"{name}_domain_custom_env_{task}_num_{len(votes)}_len_{length}_{set_id}.pkl"
        file.write_bytes(content)


def _read_choices(path: Path, codes: dict[Any, Choice]) -> list[Choice]:
    array = _read_array(path)
    rows = [tuple(row) for row in array.reshape(len(array), -1).tolist()]
    for index, row in enumerate(rows):
        if row not in codes:
            known = ", ".join(str(list(code)) for code in codes)
            raise InputError(f"{path}, row {index}: the label {str(list(row))[:40]} is none of {known}.")
    return [codes[row] for row in rows]


def _read_starts(path: Path, n_labels: int) -> list[int]:
    array = _read_array(path).reshape(-1)
    if len(array) != n_labels:
        raise InputError(
            f"{path} has {counted(len(array), 'index', 'indices')} for {counted(n_labels, 'label')}."
        )
    if (wrong := np.flatnonzero(~np.isfinite(array) | (array < 0) | (array != np.round(array)))).size:
        raise InputError(f"{path}, row {wrong[0]}: {array[wrong[0]]} is not the number of a row.")
    return [int(start) for start in array]


class _Recorded:
    """Stands in for a NumPy array or dtype while unpickling, so that the file never drives NumPy."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        self.state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}".replace("._core.", ".core.") not in (
            "numpy.ndarray",
            "numpy.dtype",
            "numpy.core.multiarray._reconstruct",
            "numpy.core.numeric._frombuffer",
        ):
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, and only NumPy arrays are allowed")
        # A function of its own, because a pickle can set attributes on whatever it is given.
        return lambda *arguments: _Recorded(*arguments)


def _read_array(path: Path) -> np.ndarray:
    if not path.is_file():
        raise InputError(f"{path} is missing: a set of labels is three files.")
    if path.stat().st_size > MAX_PICKLE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_PICKLE_BYTES >> 20} MB.")
    try:
        with path.open("rb") as file:
            recorded = _ArrayUnpickler(file).load()
        if not isinstance(recorded, _Recorded):
            raise ValueError(f"it holds a {type(recorded).__name__}")
        if recorded.state is None:  # protocol 5
            content, dtype, shape, order = recorded.arguments
        else:
            _, shape, dtype, is_fortran, content = recorded.state
            order = "F" if is_fortran else "C"
        if not re.fullmatch(r"[iuf]\d", dtype.arguments[0]):
            raise ValueError(f"its type is {dtype.arguments[0]}, and only arrays of numbers are allowed")
        array = np.frombuffer(content, np.dtype(dtype.arguments[0]).newbyteorder(dtype.state[1]))
        if array.size == 0 or not shape:
            raise ValueError("it has no rows")
        return array.reshape(shape, order=order)
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(f"{path} cannot be read as an array: {str(error)[:200]}.") from error
