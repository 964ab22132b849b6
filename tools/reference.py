"""Write docs/algorithms.md and `__init__.pyi` from the jobs' declarations: `make docs`."""

import re
from collections.abc import Iterator
from pathlib import Path

import stub
from parcelcrop.core import jobs
from parcelcrop.core.jobs.options import Group, Job, Kind, Option

TARGET = Path(__file__).resolve().parent.parent / "docs" / "algorithms.md"
STUB = TARGET.parents[1] / "__init__.pyi"

_INTRODUCTION = """\
# Algorithms

<!-- Written by `make docs` from core/jobs/. Edit the declarations there, not this page. -->

Each algorithm is in the Processing toolbox, on the command line and in Python, with the same
options:

| Where | Name | The option `--id-field` |
|---|---|---|
| Processing, models and `qgis_process` | `parcelcrop:extract` | `ID_FIELD` |
| Command line | `parcelcrop extract` | `--id-field` |
| Python | `parcelcrop.extract(...)` | `id_field=` |

Lists of names have commas between them. An output's extension picks its format, as
[tables.md](tables.md) explains. A run returns its outputs by their upper-case names.
"""
_VALUES = {
    Kind.NAMES: "names",
    Kind.INTEGER: "whole number",
    Kind.SWITCH: "on or off",
    Kind.PARCELS: "layer",
    Kind.POINTS: "point layer",
    Kind.LAYER_OUTPUT: "new layer",
    Kind.TABLE_OUTPUT: "new table",
    Kind.FILE_OUTPUT: "new file",
    Kind.FOLDER_OUTPUT: "new folder",
}


def page() -> str:
    declared = sorted(map(jobs.declaration, jobs.names()), key=lambda job: job.group.value)
    contents = ["| Group | Algorithm | What it does |", "|---|---|---|"]
    for job in declared:
        link = f"[`{job.name()}`](#{job.name()})"
        contents.append(_row(job.group.value, link, _text(job.help().split("\n\n")[0])))
    parts = [_INTRODUCTION.strip(), "\n".join(contents)]
    for group in Group:
        parts.append(f"## {group.value}")
        parts += [part for job in declared if job.group is group for part in _section(job)]
    return "\n\n".join(parts) + "\n"


def _section(job: type[Job]) -> Iterator[str]:
    yield f"### {job.name()}"
    yield f"**{job.title}.** " + "\n\n".join(map(_text, job.help().split("\n\n")))
    yield _table([option for option in job.options() if not option.advanced])
    if advanced := [option for option in job.options() if option.advanced]:
        yield f"<details><summary>Advanced</summary>\n\n{_table(advanced)}\n\n</details>"
    if job.results:
        results = (f"`{name}` ({label})" for name, (_, label) in job.results.items())
        yield f"It also returns {', '.join(results)}."


def _table(options: list[Option]) -> str:
    rows = (
        _row(f"`{o.flag}`", _values(o), _default(o), f"**{_text(o.label)}.** {_text(o.help)}")
        for o in options
    )
    return "\n".join(["| Option | Takes | Default | Meaning |", "|---|---|---|---|", *rows])


def _values(option: Option) -> str:
    if option.choices:
        several = "any of " if option.kind is Kind.NAMES else ""
        return several + ", ".join(f"`{choice}`" for choice in option.choices)
    limits = (("from", option.minimum), ("up to", option.maximum))
    words = [_VALUES.get(option.kind, option.kind.name.lower())]
    words += [f"{word} {limit:.12g}" for word, limit in limits if limit is not None]
    return " ".join([*words, *(f"`.{extension}`" for extension in option.extensions)])


def _default(option: Option) -> str:
    value = option.default
    if option.required:
        return "required"
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, tuple):
        return ", ".join(f"`{name}`" for name in value)
    return "" if value is None else f"`{value}`".replace(".0`", "`")


def _text(text: str) -> str:
    """On one line, and with nothing that Markdown would take for its own."""
    return re.sub(r"([*<|\\])", r"\\\1", " ".join(text.split()))


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    TARGET.write_text(page(), encoding="utf-8", newline="\n")
    STUB.write_text(stub.text(), encoding="utf-8", newline="\n")
