"""The `preflab` command. The runner is imported late, so that `--help` is instant."""

import io
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from preflab.errors import InputError

app = typer.Typer(
    help="Run the notebooks and studies of preflab.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class _PairedOptions(TyperCommand):
    """Typer cannot repeat an option that takes two words, so each pair is joined before it looks."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        joined, words = [], iter(args)
        for word in words:
            if word in ("-p", "--parameter"):
                name, value = next(words, "="), next(words, None)
                if "=" in name or value is None:
                    raise InputError("-p takes a name and a value as two words, as in: -p seed 3")
                word = f"--parameter={name}={value}"
            joined.append(word)
        return super().parse_args(ctx, joined)


@app.command("run", cls=_PairedOptions)
def run(
    target: Annotated[str, typer.Argument(metavar="STAGE_OR_STUDY", help="A name or a path.")],
    parameters: Annotated[
        list[str] | None,
        typer.Option("-p", "--parameter", metavar="NAME VALUE", help="Set a parameter. VALUE is YAML."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The output folder; by default under reports/runs.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Runs at a time; by default one for each core.")
    ] = None,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run a study on the Ray cluster at HOST:PORT or auto."),
    ] = None,
    emit: Annotated[
        bool, typer.Option("--emit", help="Print a study's runs as papermill commands, and run none.")
    ] = False,
    slurm: Annotated[
        bool, typer.Option("--slurm", help="With --emit: print a script that submits them as Slurm arrays.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would run, and change nothing.")
    ] = False,
    wandb: Annotated[
        str | None, typer.Option(metavar="PROJECT", help="Also send curves to Weights & Biases.")
    ] = None,
    redo_other_code: Annotated[
        bool,
        typer.Option("--redo-other-code", help="Also redo runs made before preflab or your modules changed."),
    ] = False,
) -> None:
    """Run a stage or a study, and print the path of its report."""
    from preflab import runner

    overrides: dict[str, str] = {}
    for pair in parameters or []:
        name, _, value = pair.partition("=")
        if name in overrides:
            raise InputError(f"-p {name} is given twice.")
        overrides[name] = value
    if emit and ray is not None:
        raise InputError("--emit and --ray are two ways to run a study. Give one of them.")
    if slurm and not emit:
        raise InputError("--slurm only changes what --emit prints. Give both.")
    out = out and out.expanduser().absolute()  # from where the shell is, even among the notebooks
    if dry_run:
        print(runner.dry_run(target, overrides, out, redo_other_code))
    elif emit:
        print(runner.emit(target, overrides, out, wandb, redo_other_code, slurm))
    else:
        _print_report(runner.run(target, overrides, out, jobs, ray, wandb, redo_other_code))


@app.command("status")
def status(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Of a study or a run.")]) -> None:
    """Show which runs are finished, running, failed or stale, and why."""
    from preflab import runner

    print(runner.status(folder))


@app.command("combine")
def combine(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Of a study.")]) -> None:
    """Write a study's results and report from its runs as they are."""
    from preflab import runner

    _print_report(runner.combine(folder))


@app.command("list")
def list_(name: Annotated[str | None, typer.Argument(help="A stage or a study.")] = None) -> None:
    """List the stages and studies, or the parameters of one."""
    from preflab import runner

    print(runner.describe(name))


@app.command("init")
def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the copies go.")]) -> None:
    """Copy the notebooks and studies into a folder, for you to edit."""
    from preflab.runner import starter

    print(starter.init(folder))


@app.command("doctor")
def doctor(
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="Instead, try a model: a name, a folder or '{name: N, base_url: URL}'.",
        ),
    ] = None,
) -> None:
    """Check the device, precision, extras and kernel, with a remedy for each problem."""
    from preflab.runner.doctor import examine

    text, is_healthy = examine(model)
    print(text)
    if not is_healthy:
        raise typer.Exit(1)


def _print_report(report: Path | None) -> None:
    if report is None:
        raise typer.Exit(1)
    print(report)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr does, under an ASCII locale
    try:
        app(prog_name="preflab")
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
