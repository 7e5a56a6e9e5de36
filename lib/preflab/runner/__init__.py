"""Executing stages and studies. The command line is the public interface to this."""

from preflab.runner.commands import describe, run

__all__ = ["describe", "run"]
