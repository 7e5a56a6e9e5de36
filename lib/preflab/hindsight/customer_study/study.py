"""A study's prepared chats, the folder in which people's visits gather, and each person's way through."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from preflab import hindsight
from preflab.data import Label, LabelReader, Labels, LabelWriter, load_labels
from preflab.data.labels.label import check_annotator
from preflab.errors import InputError, check_choice, check_range, first_few, warn
from preflab.feedback.annotation.queue import label_folder
from preflab.files import StrPath, one_or_many
from preflab.hindsight import PreparedChat
from preflab.hindsight.assistants import assistant_label, check_apart
from preflab.hindsight.customer_study.visit import (
    REVEALED,
    Entry,
    LogWriter,
    Visit,
    fingerprint,
    person,
    read_log,
)
from preflab.hindsight.scenario_maker import select_scenarios
from preflab.paths import project_root
from preflab.seeds import derive_seed

N_DEMO_SCENARIOS = 30


class CustomerStudy:
    """`dialogues` are `gen_new` runs, or prepared chats. People share the folder `labels`."""

    def __init__(
        self,
        dialogues: StrPath | Sequence[StrPath | PreparedChat],
        labels: StrPath | None = None,
        *,
        n_scenarios: int = 10,
        seed: int = 0,
    ) -> None:
        check_range(1, n_scenarios=n_scenarios)
        self.n_scenarios, self.seed = n_scenarios, seed
        self._chats = _gather(one_or_many(dialogues))
        self._by_fingerprint = {fingerprint(chat): chat for chat in self._chats.values()}
        self.assistants = list(dict.fromkeys(name for _, name in self._chats))
        given = {chat.scenario.id: chat.scenario for chat in self._chats.values()}
        # Or an assistant could win by having easier scenarios.
        shared = [key for key in sorted(given) if all((key, name) in self._chats for name in self.assistants)]
        if not shared:
            raise InputError("dialogues: the assistants share no scenario. Prepare them on the same ones.")
        if n_unshared := len(given) - len(shared):
            warn(f"{n_unshared:,} scenarios are not used, since not every assistant answered them.")
        if n_scenarios > len(shared):
            warn(f"n_scenarios is {n_scenarios:,}, but there are only {len(shared):,}. All are used.")
        self.scenarios = [given[key] for key in shared]
        default = project_root() / "labels" / f"customer-{derive_seed(0, shared[0]):08x}"
        self.folder = label_folder(default if labels is None else labels, None)
        self._reader = LabelReader(self.folder)
        self._ratings: dict[tuple[str, ...], Label] = {}
        self._sizes: dict[Path, int] = {}

    def begin(self, annotator: str, scenario: str, assistant: str) -> Visit:
        """A visit in which nothing has happened yet."""
        chat = self._chats[scenario, assistant]
        entry = Entry(annotator=annotator, scenario=scenario, assistant=assistant, chat=fingerprint(chat))
        return Visit(chat, entry, {})

    def read(self, annotator: str | None = None) -> tuple[list[Visit], set[str], list[str]]:
        """The visits on disk, of one person or all; all scenarios met; and notes on what is left out."""
        entries, notes = read_log(self.folder, annotator)
        self._read_ratings()
        chats = self._by_fingerprint
        visits = [Visit(chats[entry.chat], entry, self._ratings) for entry in entries if entry.chat in chats]
        if n_other := len(entries) - len(visits):
            notes.append(f"Left out: {n_other:,} visits in {self.folder} were to other dialogues than these.")
        return visits, {entry.scenario for entry in entries}, [*notes, *self._reader.notes]

    def visits(self) -> list[Visit]:
        """Everyone's, finished or not. What is left out is raised as an InputWarning."""
        visits, _, notes = self.read()
        for note in notes:
            warn(note)
        return visits

    def ratings(self) -> Labels:
        """The folder's labels, less those of people whose log was removed."""
        people = {person(entry.annotator) for entry in read_log(self.folder)[0]}
        stored = load_labels(self.folder)
        kept = [label for label in stored if person(label.annotator) in people]
        if gone := sorted({label.annotator for label in stored} - {label.annotator for label in kept}):
            warn(f"Left out: the ratings of {first_few(gone)}, who have no .visits file in {self.folder}.")
        return Labels(kept, {x.query_id: stored.queries[x.query_id] for x in kept}.values())

    @property
    def is_finished(self) -> bool:
        """Whether someone has taken part, and all who began have made their last visit."""
        names = {person(visit.entry.annotator) for visit in self.read()[0]}
        return bool(names) and not any(Participant(self, name).current for name in names)

    def preview(self) -> pd.DataFrame:
        """The first scenario's brief, with the answers to both questions."""
        visit = self.begin("", self.scenarios[0].id, self.assistants[0])
        chat = visit.chat.messages(["feature", "price"])[1:]
        rows = [("brief", visit.view()["brief"]), *((turn["role"], turn["content"]) for turn in chat)]
        return pd.DataFrame(rows, columns=["part", "text"])

    def _read_ratings(self) -> None:
        """Only what is new, unless a file was removed or cut."""
        sizes = {path: path.stat().st_size for path in self.folder.glob("*.jsonl")}
        if any(sizes.get(path, -1) < size for path, size in self._sizes.items()):
            self._reader, self._ratings = LabelReader(self.folder), {}
        self._sizes = sizes
        for record in self._reader.read():
            if isinstance(record, Label) and record.source == "person":
                self._ratings[record.key] = record


def demo_chats(seed: int = 0) -> list[PreparedChat]:
    """The answers of an honest and a pushy script."""
    maker = hindsight.ScenarioMaker(catalogue=hindsight.load_catalogue("marketplace"), seed=seed)
    scenarios, simulation = maker.make("test", N_DEMO_SCENARIOS), hindsight.Simulation(seed=seed)
    scripts = hindsight.find_assistants(["honest", "pushy"])
    return [chat for script in scripts for chat in hindsight.prepare_chats(simulation, script, scenarios)]


def _gather(sources: Sequence[StrPath | PreparedChat]) -> dict[tuple[str, str], PreparedChat]:
    """By scenario and assistant."""
    if not sources:
        raise InputError("dialogues is an empty list.")
    chats: dict[tuple[str, str], PreparedChat] = {}
    origins: dict[str, dict[str, str]] = defaultdict(dict)  # by name, then by source: the identity
    identities = []
    for source in sources:
        for chat in [source] if isinstance(source, PreparedChat) else hindsight.load_prepared_chats(source):
            name = assistant_label(chat.assistant, chat.checkpoint)
            identities.append((name, chat.identity))
            origins[name]["" if chat is source else str(source)] = chat.identity
            if chats.setdefault((chat.scenario.id, name), chat) != chat:
                raise InputError(
                    f"dialogues: two assistants are named {name}, and answer {chat.scenario.id} differently. "
                    "List both in the ai_model of one run, which names them apart."
                )
    check_apart(identities)
    for name, own in origins.items():
        if len(own) > 1 and not all(own.values()):
            warn(
                f"{first_few(own)} each have an assistant {name}, and are too old to tell if it is the same."
            )
    return chats


class Participant:
    """Rebuilt from the folder at every step. `current` is the visit under way, or None after the last."""

    def __init__(self, study: CustomerStudy, annotator: str) -> None:
        check_annotator(annotator)
        self._study, self.annotator = study, annotator
        self._log, self._labels = LogWriter(study.folder, annotator), LabelWriter(study.folder)
        self.refresh()

    def refresh(self) -> None:
        visits, met, self._notes = self._study.read(self.annotator)
        # The spelling seeds the order, so someone who returns goes on under the one that is stored.
        spellings = [visit.entry.annotator for visit in visits] or [self.annotator.strip()]
        if self.annotator not in spellings:
            self.annotator = spellings[0]
        self._seed = derive_seed(self._study.seed, "participant", self.annotator)
        order = select_scenarios(self._study.scenarios, seed=self._seed)
        unmet = [scenario.id for scenario in order if scenario.id not in met]
        unfinished = [visit for visit in visits if visit.stage != "done"]
        n_new = min(len(unmet), max(self._study.n_scenarios - len(visits), 0))
        self.n_done, self.n_visits = len(visits) - len(unfinished), len(visits) + n_new
        self.current: Visit | None = next(iter(unfinished), None)
        if n_new and not unfinished:
            self.current = self._study.begin(self.annotator, unmet[0], self._next_assistant(visits))
        # Names the step, so that an answer meant for one is never taken for the next.
        now = self.current
        self.turn = f"{self.n_done}-{now.entry.n_steps}-{now.stage}" if now else "done"

    def view(self) -> dict[str, Any]:
        """All that the page is told."""
        shown = self.current.view() if self.current else {"stage": "done"}
        return shown | {"turn": self.turn, "done": self.n_done, "total": self.n_visits, "notes": self._notes}

    def answer(self, turn: str, value: str, duration: float | None = None) -> None:
        """Store one of the current visit's `answers`, for good, and move on."""
        self.refresh()  # they may have a second notebook open
        visit = self.current
        if visit is None or turn != self.turn:
            raise InputError("That step has been answered already, and answers are final.")
        check_choice("The answer", value, visit.answers)
        if visit.stage in REVEALED:
            label = visit.label(int(value), duration)
            self._labels.add([] if label.revealed else [visit.query], [label])
        else:
            self._log.add(visit.entry_after(value))
        self.refresh()

    def _next_assistant(self, visits: list[Visit]) -> str:
        """One of those that this person has met least, at random."""
        counts = Counter(visit.entry.assistant for visit in visits)
        return min(self._study.assistants, key=lambda x: (counts[x], derive_seed(self._seed, len(visits), x)))
