"""What can come of running a program on an example (Roper, 2022)."""

from typing import Literal, get_args

Kind = Literal[
    "SUCCESS", "BAD", "PARSEERROR", "TYPEERROR", "DECODEERROR", "VERIFYERROR", "NAMEERROR", "RUNTIMEERROR"
]
KINDS: tuple[Kind, ...] = get_args(Kind)


class ProgramError(Exception):
    """A program that cannot be read or run. `kind` says which way it failed."""

    def __init__(self, kind: Kind, cause: str) -> None:
        super().__init__(kind, cause)
        self.kind, self.cause = kind, cause

    def __str__(self) -> str:
        return f"{self.kind}: {self.cause}"
