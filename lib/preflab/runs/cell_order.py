"""Keeping a run true when cells run out of order: it takes nothing that other settings made."""

import ast
import inspect
import re
import reprlib
from collections.abc import Mapping
from functools import cache
from typing import Any

from preflab.errors import InputError, first_few
from preflab.runs.cells import Statement, code_behind, declares_parameters, statements
from preflab.runs.folder import canonical, short_hash
from preflab.runs.parameters import Parameter, to_json

Settings = Mapping[str, str]  # for each parameter, its value and the code behind it, as text
_INPUTS = "the content of an input"  # the one setting that is no parameter
_TIMING_MAGIC = re.compile(r"\A%%(time|capture|prun)\b.*|(?<![^\n ])%time ")
_ADVICE = "Run the cell with start_run and all after it, or choose Run All Cells."


class OutOfOrder(InputError):
    pass


def fingerprint(code: list[Statement]) -> str:
    """It does not change with comments or layout."""
    return short_hash([ast.dump(one.node) for one in code]) if code else ""


@cache
def cell_order(shell: Any) -> "CellOrder":
    return CellOrder(shell)


class CellOrder:
    """Notes for each variable the settings that it was made with. It outlives the kernel's runs."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._declared: Mapping[str, Parameter] = {}
        self._settings: Settings = {}  # of the latest run
        self._made_with: dict[str, set[tuple[str, str]]] = {}
        self._reused: set[str] = set()  # parameters whose names now hold something else, such as loaded data
        self._work: set[str] = set()  # the statements of cells that used a run
        self._passed: Settings | None = None  # checked already in this cell
        self._begin("")
        shell.events.register("pre_run_cell", lambda info: self._begin(info.raw_cell))
        shell.events.register("post_run_cell", self._after_cell)

    def code_of(self, name: str, value: Any, declared: Mapping[str, Parameter]) -> list[Statement]:
        """Without the work of runs, which a part may read but which comes and goes."""
        work = self._work | self._work_now()
        cells = map(statements, self._shell.history_manager.input_hist_parsed)
        return code_behind(name, value, ([x for x in cell if x.text not in work] for cell in cells), declared)

    def _work_now(self) -> set[str]:
        uses_run = any(x == _INPUTS for name in self._reads for x, _ in self._made_with.get(name, ()))
        return {one.text for one in self._cell if uses_run and not self._opens and not one.is_definition}

    def open(self, declared: Mapping[str, Parameter], inputs: Mapping[str, Any]) -> Settings:
        """The settings of a run that starts now."""
        self._declared = {name: own for name, own in declared.items() if name in self._shell.user_ns}
        self._reused, self._opens = set(), True
        self._made_with = {name: origin for name, origin in self._made_with.items() if name not in declared}
        self._settings = {name: self._setting(name) for name in self._declared} | {
            _INPUTS: short_hash(inputs)
        }
        return self._settings

    def check(self, settings: Settings) -> None:
        """Refuse what the running cell would add to the run that has these `settings`."""
        if self._passed is settings:
            return
        reused = self._reused_now()
        for name in (name for name in self._declared if name in settings and name not in reused):
            if (setting := self._setting(name)) != settings[name]:
                change = _change(name, settings[name], setting)
                raise OutOfOrder(f"Not added to the open run: since it began, {change}. {_ADVICE}")
        stale = {
            variable: name
            for variable in sorted(() if self._opens else self._reads)
            for name, setting in sorted(self._made_with.get(variable, ()))
            if settings.get(name, setting) != setting
        }
        if stale:
            raise OutOfOrder(
                f"Not added to the open run: this cell uses {first_few(stale)}, made when "
                f"{next(iter(stale.values()))} was different. {_ADVICE}"
            )
        self._passed = settings

    def _begin(self, source: str) -> None:
        source = self._shell.transform_cell(_TIMING_MAGIC.sub("", source))
        self._cell, self._sets_parameters = statements(source), declares_parameters(source)
        self._reads: set[str] = set()
        self._sets: set[str] = set()
        for one in self._cell:
            self._reads |= one.reads - self._sets
            self._sets |= one.sets
        self._identities = {name: id(value) for name, value in self._shell.user_ns.items()}
        self._opens = False
        self._passed = None

    def _after_cell(self, result: Any) -> None:
        variables, reused = self._shell.user_ns, self._reused_now()
        origin = set(self._settings.items()) if self._opens else self._origin()
        origin = set() if self._sets_parameters and not self._opens else origin
        self._work |= self._work_now()
        changed = {name for name, value in variables.items() if id(value) != self._identities.get(name)}
        is_whole = result is None or result.success
        for name in changed | self._sets:
            value, is_parameter = variables.get(name), name in self._declared and name not in reused
            # A function reads its variables when it is called.
            if is_parameter or inspect.isfunction(value) or inspect.isclass(value) or inspect.ismodule(value):
                self._made_with.pop(name, None)
            elif is_whole or name in changed:
                self._made_with[name] = origin
        self._reused = reused
        self._begin("")

    def _origin(self) -> set[tuple[str, str]]:
        used = (self._reads | self._sets) & self._declared.keys() - self._reused_now()
        inherited = (self._made_with.get(name, ()) for name in self._reads)
        return {(name, self._setting(name)) for name in used}.union(*inherited)

    def _reused_now(self) -> set[str]:
        """`seed = 1` changes a parameter, whereas `labels = load_labels(labels)` is the notebook's work."""
        if self._sets_parameters:
            return set()
        reused = set(self._reused)
        made = {*self._declared, *(name for name, origin in self._made_with.items() if origin)}
        only_sets = all(one.is_assignment and one.sets <= self._declared.keys() for one in self._cell)
        for one in self._cell:
            is_plain = only_sets or (one.is_assignment and not one.reads & made)
            for name in one.sets & self._declared.keys():
                is_setting = is_plain and self._checked(name) is not InputError
                is_setting = is_setting or self._setting(name) == self._settings[name]
                reused = reused - {name} if is_setting else reused | {name}
            made |= one.sets if one.reads & made and not one.is_definition else set()
        return reused

    def _checked(self, name: str) -> Any:
        try:
            return self._declared[name].check(self._shell.user_ns.get(name))
        except InputError:
            return InputError

    def _setting(self, name: str) -> str:
        if (value := self._checked(name)) is InputError:
            return f"{reprlib.repr(self._shell.user_ns.get(name))}#"
        return f"{canonical(to_json(value))}#{fingerprint(self.code_of(name, value, self._declared))}"


def _change(name: str, before: str, after: str) -> str:
    old, new = (setting.rpartition("#")[0][:60] for setting in (before, after))
    return f"{name} has changed" + (f" from {old} to {new}" if old != new else ", or the code behind it")
