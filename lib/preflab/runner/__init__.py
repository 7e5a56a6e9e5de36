"""Executing stages and studies. The command line is the public interface to this."""

from preflab.runner.commands import combine, describe, dry_run, emit, run, status

__all__ = ["combine", "describe", "dry_run", "emit", "run", "status"]
