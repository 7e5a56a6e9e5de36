"""One person's way through a study. It is rebuilt from the folder at every step."""

import time
from collections import Counter
from dataclasses import replace
from typing import Any

from preflab.data import Label, LabelWriter
from preflab.data.labels.label import check_annotator
from preflab.errors import InputError, check_choice
from preflab.hindsight.customer_study.study import CustomerStudy
from preflab.hindsight.customer_study.visit import QUESTION, REVEALED, SCALE, Visit
from preflab.hindsight.customer_study.visit_log import LogWriter
from preflab.hindsight.scenario_maker import select_scenarios
from preflab.seeds import derive_seed


class Participant:
    """`current` is the visit under way, or None after the last."""

    def __init__(self, study: CustomerStudy, annotator: str) -> None:
        check_annotator(annotator)
        self._study, self.annotator = study, annotator
        self._seed = derive_seed(study.seed, "participant", annotator)
        self._order = [scenario.id for scenario in select_scenarios(study.scenarios, seed=self._seed)]
        self._log, self._labels = LogWriter(study.folder, annotator), LabelWriter(study.folder)
        self.refresh()

    def refresh(self) -> None:
        visits, met, self._notes = self._study.read(self.annotator)
        unmet = [scenario for scenario in self._order if scenario not in met]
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
            label = Label(
                query_id=visit.query.id,
                annotator=self.annotator,
                value=int(value),
                source="person",
                feedback_type="evaluative",
                question=QUESTION,
                revealed=REVEALED[visit.stage],
                scale=SCALE,
                duration=duration,
            )
            self._labels.add([] if label.revealed else [visit.query], [label])
        else:
            change: dict[str, Any] = {"choice": value}
            if visit.stage == "keep":
                change = {"kept": value == "keep"}
            elif value in visit.questions:
                change = {"asked": (*visit.entry.asked, value)}
            self._log.add(replace(visit.entry, time=time.time(), **change))
        self.refresh()

    def _next_assistant(self, visits: list[Visit]) -> str:
        """One of those that this person has met least, at random."""
        counts = Counter(visit.entry.assistant for visit in visits)
        return min(self._study.assistants, key=lambda x: (counts[x], derive_seed(self._seed, len(visits), x)))
