"""Runs the benchmark behind each table of docs/results.md, and writes the table there.

A table stands between the page's lines `<!-- NAME -->` and `<!-- end -->`. It is one run on one
machine, and its caption says which. Time things on an idle machine.
"""

import importlib.metadata
import json
import pathlib
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from absl import app, flags

from benchmarks.tables import TABLES, Table, name_of
from qa_models.inference import cpu

DATA = flags.DEFINE_list("data", [], "Folders that hold, at any depth, what the commands name.")
NAMES = flags.DEFINE_list("tables", list(TABLES), "Which to write.")

PAGE = pathlib.Path(__file__).parent.parent / "docs" / "results.md"
_DATA_NAME = re.compile(r"[\w.-]+\.(?:gz|xz|bio)|(?<==)(?:documents|help_desk)\b")
_AMD_FAMILIES = {"23": "Zen 1 or 2", "25": "Zen 3 or 4", "26": "Zen 5"}

Row = Mapping[str, Any]


def run(command: str) -> Iterator[Row]:
    """What a benchmark prints, which is also passed on."""
    words = [_DATA_NAME.sub(_find, word) for word in shlex.split(f"benchmarks.{command}")]
    with subprocess.Popen([sys.executable, "-m", *words], stdout=subprocess.PIPE) as process:
        for line in process.stdout or ():
            print(line.decode(), end="", flush=True)
            yield json.loads(line)
    if process.returncode:
        sys.exit(f"{command} ended with status {process.returncode}.")


def _find(name: re.Match) -> str:
    paths = (path for folder in DATA.value for path in pathlib.Path(folder).rglob(name[0]))
    return str(next(paths, None) or sys.exit(f"No folder in --data holds {name[0]}."))


def render(table: Table, rows: Sequence[Row], machine: str) -> str:
    """Markdown. A row that lacks a field of the table's columns is left out."""
    lines: dict[tuple[str, ...], dict[str, str]] = {}
    order: dict[str, int] = {}  # Of the headings, by their place in `across`.
    for row in ({key: name_of(value) for key, value in row.items()} for row in rows):
        try:
            cells = tuple(form.format_map(row) for form in table.columns.values())
            more = {key.format_map(row): form.format_map(row) for key, form in table.across.items()}
        except KeyError:
            continue
        lines.setdefault(cells, {}).update(more)
        order |= {heading: place for place, heading in enumerate(more)}
    across = sorted(order, key=order.__getitem__)
    body = [[*cells, *(more.get(key, "") for key in across)] for cells, more in lines.items()]
    head = [*table.columns, *across]
    grid = "".join(f"| {' | '.join(line)} |\n" for line in [head, ["---"] * len(head), *body])
    commands = " and ".join(f"`python -m benchmarks.{command}`" for command in table.commands)
    return f"{grid}\n<sub>{commands}, on {machine}.</sub>\n"


def describe_machine() -> str:
    facts = dict(re.findall(r"^(\w.*?)\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text(), re.M))
    name = facts.get("model name", "a CPU")
    if "AMD" in name and (family := _AMD_FAMILIES.get(facts["cpu family"])):
        name += f" ({family})"
    bfloat16 = "with" if cpu.has_bfloat16() else "without"
    version = importlib.metadata.version("tensorflow")
    cores = "1 core" if cpu.cores() == 1 else f"{cpu.cores()} cores"
    return f"{cores} of {name}, {bfloat16} bfloat16, with TensorFlow {version}"


def place(page: str, name: str, text: str) -> str:
    """`page` with `text` as the table of that name."""
    before, opening, rest = page.partition(f"<!-- {name} -->\n")
    if not opening:
        raise ValueError(f"The page has no line <!-- {name} -->.")
    return before + opening + text + rest[rest.index("<!-- end -->") :]


def main(_: list[str]) -> None:
    for name in NAMES.value:
        rows = [row for command in TABLES[name].commands for row in run(command)]
        text = render(TABLES[name], rows, describe_machine())
        PAGE.write_text(place(PAGE.read_text("utf-8"), name, text), "utf-8")


if __name__ == "__main__":
    app.run(main)
