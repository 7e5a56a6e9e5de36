"""Executing stages and studies. The command line is the public interface to this."""

import sys

from preflab.runner.commands import combine, describe, dry_run, emit, run, status

__all__ = ["combine", "describe", "dry_run", "emit", "run", "status"]

# Where this optional checker of IRIs is installed, as it is with JupyterLab, importing nbformat or Ray
# makes jsonschema build its grammar. That takes seconds, and no notebook's schema has an IRI.
sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
