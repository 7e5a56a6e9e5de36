"""A stage that was split hands its run to the notebook that has the job now, in the same kernel."""

from collections.abc import Mapping
from typing import Any, ClassVar

from preflab import compat
from preflab.files import read_json
from preflab.paths import project_root
from preflab.runs.notebook import SHIPPED, current_shell
from preflab.runs.parameters import parse_parameters


class Handover:
    """While its cells run, `start_run` gives `Handover.run`. Then the old stage's cells are skipped."""

    run: ClassVar[Any] = None
    _skipped: ClassVar[dict[str, str]] = {}

    def __init__(self, stage: str, successor: str, values: Mapping[str, Any]) -> None:
        self._successor = successor
        _, self._later_cells = _read(stage)
        declared, self._cells = _read(successor)
        self.taken = {name: name for name in declared} | compat.RENAMED_PARAMETERS.get(successor, {})
        self.values = {
            name: declared[name].default if values.get(old) is None else values[old]
            for name, old in self.taken.items()
        }

    def execute(self, run: Any) -> None:
        shell, Handover.run = current_shell(), run
        print(f"These parameters are those of {self._successor}.ipynb, which now runs in this cell.")
        variables = dict(self.values)  # apart from the notebook's, which this cell reads when it runs again
        try:
            for source in self._cells:
                exec(compile(shell.transform_cell(source), f"<{self._successor}>", "exec"), variables)
        finally:
            Handover.run = None
            note = f"print('Skipped: {self._successor} ran above. Run that cell again for new results.')\n"
            start = next(i for i, source in enumerate(self._later_cells) if "start_run(" in source)
            Handover._skipped = dict.fromkeys(self._later_cells[start + 1 :], note)
            if Handover._skip not in shell.input_transformers_cleanup:
                shell.input_transformers_cleanup.append(Handover._skip)

    @classmethod
    def end(cls) -> None:
        cls._skipped = {}

    @classmethod
    def _skip(cls, lines: list[str]) -> list[str]:
        note = cls._skipped.get("".join(lines).strip())
        return [note] if note else lines


def _read(stage: str) -> tuple[dict[str, Any], list[str]]:
    """A notebook's parameters, and its other code cells. The project's own copy comes first."""
    declared, sources = {}, []
    own = project_root() / "notebooks" / f"{stage}.ipynb"
    for cell in read_json(own if own.is_file() else SHIPPED / own.name)["cells"]:
        if "parameters" in cell["metadata"].get("tags", []):
            declared = parse_parameters("".join(cell["source"]))
        elif cell["cell_type"] == "code" and "variant" not in cell["metadata"].get("tags", []):
            sources.append("".join(cell["source"]).strip())
    return declared, sources
