"""The customer widget: it passes messages between the page and a `Participant`."""

import traitlets

from preflab.hindsight.customer_study import CustomerStudy, Participant
from preflab.widgets.base import Json, PageWidget, bundle, explain


class CustomerWidget(PageWidget):
    """`annotator` plays the customer in `study`. Each answer is on disk before the page moves on.

    The second rating is taken only after the outcome has been on the screen.
    """

    _esm = bundle("dom.js", "keys.js", "kernel.js", "customer/*.js")
    _css = bundle("*.css", "customer/*.css")
    _annotator = traitlets.Unicode().tag(sync=True)

    def __init__(self, study: CustomerStudy, *, annotator: str) -> None:
        self._participant = Participant(study, annotator)
        super().__init__(_annotator=self._participant.annotator)

    @property
    def is_finished(self) -> bool:
        self._participant.refresh()
        return self._participant.current is None

    def __repr__(self) -> str:
        person = self._participant
        if person.current is None:
            return f"Finished: {person.annotator} has no visits left."
        return (
            f"Waiting for people: {person.annotator} has made {person.n_done:,} of {person.n_visits:,} "
            "visits. Run this notebook in JupyterLab to go on."
        )

    def _receive(self, message: Json) -> None:
        error = ""
        try:
            if message["type"] == "answer":
                self._participant.answer(message["turn"], message["value"], message["duration"])
            else:
                self._participant.refresh()
        except Exception as cause:  # otherwise it would go to a log that nobody has open
            error = "Not saved. " * (message["type"] == "answer") + explain(cause)
        self.send(self._participant.view() | {"type": "state", "request": message["request"], "error": error})
