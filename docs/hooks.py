"""MkDocs hooks, which make the site's home page, reference and findings from the rest of the repository."""

import inspect
import posixpath
import re
from importlib import import_module
from pathlib import Path

import nbformat
from mkdocs.structure.files import File

from preflab.runner.catalog import known_stages, read_stage
from preflab.runs.markup import escape

ROOT = Path(__file__).parents[1]
LINK = re.compile(r"(!?)\[([^\]]*)\]\(([^)#:]+)(#[^)]*)?\)")


def public_names():
    """By module, as api.md lists them."""
    listing = (ROOT / "docs/api.md").read_text().partition("## Moved")[0]
    rows = re.findall(r"^\| `(preflab[\w.]*)` \| (.*) \|$", listing, re.MULTILINE)
    return {module: re.findall(r"`(\w+)`", names) for module, names in rows}


def module_page(module, names):
    package = import_module(module)
    parts = [f"# {module}", inspect.getdoc(package)]
    homes = {name: home for home, own in public_names().items() if home != "preflab" for name in own}
    for name in names:
        thing = getattr(package, name)
        if module == "preflab" and (home := homes.get(name)) and getattr(import_module(home), name) is thing:
            parts.append(f"## `{name}`\n\nSee [{home}]({home}.md).")
            continue
        if inspect.ismodule(thing):
            source = thing.__name__
        elif inspect.isclass(thing) or inspect.isfunction(thing):
            source = f"{thing.__module__}.{thing.__name__}"
        else:
            parts.append(f"## `{name}`\n\n`{thing!r}`")
            continue
        parts.append(f"::: {source}\n    options: {{show_root_full_path: false}}")
    return "\n\n".join(parts)


def stage_page(name, path):
    stage = read_stage(path)
    _title, _, opening = nbformat.read(path, as_version=4).cells[0].source.partition("\n")
    parts = [
        f"# {name}",
        opening.replace(".ipynb)", ".md)"),
        "## Parameters",
        f"`preflab run {name} -p NAME VALUE`, or open `{path.name}`.",
    ]
    for own in (own for own in stage.parameters.values() if own.meaning):  # the others have moved
        parts.append(f"**`{own.name}`**`: {own.annotation} = {own.default_source}`<br>{escape(own.meaning)}")
    return "\n\n".join(parts)


def generated_pages():
    stages = {f"stages/{name}.md": stage_page(name, path) for name, path in known_stages().items()}
    modules = {f"python/{name}.md": module_page(name, own) for name, own in public_names().items()}
    return {"Stages": stages, "Python": modules}


def report_files():
    files = (path.relative_to(ROOT) for path in sorted((ROOT / "reports").glob("**/*.*")))
    return [path.as_posix() for path in files if path.parts[1] != "runs"]


def on_config(config):
    reference = config.nav[-1]["Reference"]
    reference[:0] = [{title: list(pages)} for title, pages in generated_pages().items()]
    config.nav.append({"Findings": [name for name in report_files() if name.endswith(".md")]})


def on_files(files, config):
    for pages in generated_pages().values():
        for name, text in pages.items():
            files.append(File.generated(config, name, content=text))
    for name, source in {"index.md": "README.md", **{name: name for name in report_files()}}.items():
        files.append(File.generated(config, name, abs_src_path=str(ROOT / source)))


def on_page_markdown(markdown, page, config, files):
    """Links are written for the repository. One to a file that the site lacks becomes its text."""
    folder = Path(page.file.abs_src_path or ROOT).parent

    def relink(link):
        target = (folder / link[3]).resolve()
        if not page.file.abs_src_path or not target.exists():
            return link[0]  # for MkDocs to check
        name = target.relative_to(ROOT).as_posix().removeprefix("docs/")
        if not files.get_file_from_path(name):
            return link[2]
        path = posixpath.relpath(name, posixpath.dirname(page.file.src_uri) or ".")
        return f"{link[1]}[{link[2]}]({path}{link[4] or ''})"

    return LINK.sub(relink, markdown)
