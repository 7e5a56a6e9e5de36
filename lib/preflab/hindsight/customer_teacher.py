"""The simulated customer as a Teacher, for reply pairs that come from elsewhere."""

from collections.abc import Sequence
from dataclasses import replace

from preflab.data import Dialogue, Label, Query
from preflab.errors import InputError
from preflab.hindsight.assistants import Assistant
from preflab.hindsight.consultation import Consultation, Reply
from preflab.hindsight.scenario import Scenario
from preflab.hindsight.simulation import Simulation


class CustomerTeacher:
    """Labels two replies to the opening of one of `scenarios`, under each of the simulation's modes.

    Where the customer's answer is unreadable, there is no label.
    """

    def __init__(self, scenarios: Sequence[Scenario], simulation: Simulation | None = None) -> None:
        self._simulation = simulation or Simulation()
        self._world = self._simulation.open_world(None)
        openings = self._simulation.begin(scenarios, Assistant(""))
        self._openings = {(one.system, one.request): one for one in openings}

    def label(self, queries: Sequence[Query]) -> list[Label]:
        batch = [self._consultation(query) for query in queries]
        self._simulation.decide(batch, self._world)
        self._simulation.compare(batch)
        return [
            one.label(pair, query.id)
            for query, one in zip(queries, batch, strict=True)
            for pair in one.pairs
            if pair.preference.value
        ]

    def _consultation(self, query: Query) -> Consultation:
        chats = [[x.content for x in item.messages] for item in query.items if isinstance(item, Dialogue)]
        if [len(chat) for chat in chats] == [3, 3] and chats[0][:2] == chats[1][:2]:
            system, request, _ = chats[0]
            if opening := self._openings.get((system, request)):
                return replace(opening, replies=[Reply(chat[2]) for chat in chats], pairs=[])
        raise InputError(f"Query {query.id} is not two replies to the opening of a known scenario.")
