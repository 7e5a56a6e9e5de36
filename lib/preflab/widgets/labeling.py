"""The labeling widget: it passes messages between the page and a `Session`."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import traitlets

from preflab.data import Box, Episodes, Query, Segment
from preflab.errors import InputError
from preflab.feedback.annotation import LabelingTask, Session
from preflab.feedback.annotation.posted import takes_posts
from preflab.feedback.annotation.session import MAX_NOTE_LENGTH
from preflab.files import StrPath
from preflab.widgets.base import Json, PageWidget, bundle, explain
from preflab.widgets.media import Media
from preflab.widgets.prefetcher import Prefetcher

NO_NEWS = {"text": "", "failed": False}


class LabelingWidget(PageWidget):
    """Asks `annotator` the queries stored in `folder`, and stores each answer there before moving on.

    `dataset` holds the episodes that the queries are about, unless they were posted with them.
    `retrain` gets a button: it is called in a background thread, and returns a message to show and queries
    to ask next.

    Those queries come right after the one on screen, and go ahead of older ones for every annotator.
    """

    _esm = bundle("*.js")
    _css = bundle("*.css")
    _task = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        folder: StrPath,
        *,
        annotator: str,
        dataset: Episodes | StrPath | None = None,
        task: LabelingTask = LabelingTask(),  # noqa: B008
        retrain: Callable[[], tuple[str, Sequence[Query]]] | None = None,
    ) -> None:
        self._session = session = Session(folder, annotator, task)
        first = session.current
        posts = session.folder if takes_posts(session.folder) else None
        if dataset is None and not posts and first and isinstance(first.query.items[0], Segment):
            raise InputError(f"dataset is needed: the queries in {folder} are about episodes.")
        self._prefetcher = Prefetcher(
            Media(dataset, posts), self.send, needs_frames=task.feedback_type == "visual"
        )
        self._retrain, self._is_retraining, self._news = retrain, False, NO_NEWS
        self._session_lock = threading.Lock()
        super().__init__(
            _task={
                "type": task.feedback_type,
                "questions": list(task.questions),
                "scale": int(task.scale),
                "instructions": task.instructions,
                "examples": len(task.examples),
                "hindsight": int(task.hindsight),
                "annotator": annotator,
                "canRetrain": retrain is not None,
                "isLive": posts is not None,
                "maxNote": MAX_NOTE_LENGTH,
            }
        )
        if first and not self._is_headless:
            self._prefetcher.warm_up(first)

    def __repr__(self) -> str:
        session = self._session
        return (
            f"Waiting for people to label: {session.annotator} has answered {session.n_answered:,} "
            f"and has {session.n_remaining:,} left. Run this notebook in JupyterLab to go on."
        )

    def close(self) -> None:
        # Also called on a widget whose constructor refused its input.
        if hasattr(self, "_prefetcher"):
            self._prefetcher.close()
        super().close()

    def _receive(self, message: Json) -> None:
        if message["type"] == "want":
            self._prefetcher.request(message["keys"])
            current, hindsight = self._session.current, self._session.task.hindsight
            if current and hindsight:  # made ready, but not offered until the first answer is stored
                self._prefetcher.warm_up(replace(current, hindsight=hindsight))
            return
        with self._session_lock:
            error = ""
            try:
                self._handle(message)
            except Exception as cause:  # otherwise it would go to a log that nobody has open
                error = explain(cause)
                if message["type"] in ("answer", "undo") or "edit" in message:
                    error = f"Not saved. {error}"
            self._send_state(request=message.get("request"), error=error)

    def _handle(self, message: Json) -> None:
        session, kind = self._session, message["type"]
        if kind == "hello":
            session.refresh()
        elif kind == "retrain":
            if self._retrain and not self._is_retraining:
                self._is_retraining, self._news = True, NO_NEWS
                threading.Thread(target=self._run_retrain, args=[self._retrain], daemon=True).start()
        elif message["turn"] != session.turn:
            raise InputError("The query changed in another view before this key arrived.")
        elif kind == "answer":
            value = self._from_page(message["value"])
            session.answer(message["turn"], value, note=message["note"], duration=message["duration"])
            if self._news["failed"]:  # it has been seen
                self._news = NO_NEWS
        else:
            if edit := message.get("edit"):
                session.edit(self._from_page(edit["value"]), edit["note"])
            if kind != "edit" and message["turn"] == session.turn:
                moves = {"undo": session.undo, "back": session.back, "forward": session.forward}
                (moves | {"resume": session.resume, "examples": session.show_examples})[kind]()

    def _run_retrain(self, retrain: Callable[[], tuple[str, Sequence[Query]]]) -> None:
        news = {"text": "Retraining stopped.", "failed": True}
        try:
            message, queries = retrain()
            with self._session_lock:
                self._session.add(queries)
            news = {"text": str(message), "failed": False}
        except Exception as error:
            news = {"text": f"Retraining failed. {explain(error)}", "failed": True}
        finally:
            with self._session_lock:
                self._is_retraining, self._news = False, news
                self._send_state()

    def _send_state(self, request: str | None = None, error: str = "") -> None:
        session, current = self._session, self._session.current
        state = {
            "type": "state",
            "request": request,
            "error": error,
            "turn": session.turn,
            "mode": "done",
            "keys": self._prefetcher.offer([current, *session.upcoming()] if current else []),
            "answered": session.n_answered,
            "remaining": session.n_remaining,
            "canUndo": session.can_undo,
            "hindsight": current.hindsight if current else 0,
            "pace": session.pace,
            "notes": session.notes,
            "retraining": self._is_retraining,
            "news": self._news,
        }
        if current:
            value = self._to_page(current.value)
            state |= {"mode": current.mode, "number": current.number, "value": value, "note": current.note}
        self.send(state)

    def _from_page(self, value: Any) -> Any:
        task = self._session.task
        if value != "skip" and task.feedback_type == "attribute":
            return dict(zip(task.questions, value, strict=True))
        if value != "skip" and task.feedback_type == "visual":
            return [Box(**box) for box in value]
        return value

    def _to_page(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return [value.get(question) for question in self._session.task.questions]
        if isinstance(value, list | tuple):
            return [asdict(mark) if isinstance(mark, Box) else mark for mark in value]
        return value
