"""`adapt` on two jobs from public text, and `qa-models extract` on ever more rows.

`--changelogs` is formulaic: entries of the Debian changelogs under a folder such as /usr/share/doc,
whose fields their format gives. `--films` is not: the MIT Movie corpus's trivia10k13train.bio, in
which people describe a film in their own words. F1 is over fields, and an empty one is right only
if the text lacks it. The scored texts are not adapted to.
"""

import gzip
import itertools
import os
import pathlib
import random
import re
import subprocess
import sys
import tempfile
import time
from statistics import fmean

from absl import app, flags

import qa_models
from benchmarks.baseline import Baseline
from benchmarks.readers import show
from launch.cli.settings import parse_settings
from qa_models.evaluation import metrics
from qa_models.extraction import adapting

CHANGELOGS = flags.DEFINE_string("changelogs", None, "A folder.")
FILMS = flags.DEFINE_string("films", None, "A file.")
SCORED = flags.DEFINE_integer("scored", 250, "The texts to score.")
ROWS = flags.DEFINE_list("rows", [], "Sizes of table to time the command on, one field a row.")
SET = flags.DEFINE_multi_string("set", [], "key=value, for the training in adapt.")

_ENTRY = re.compile(
    r"^(?P<package>\S+) \((?P<version>\S+)\) \S+; urgency=(?P<urgency>\w+)\n(?:\n|  .*\n)+"
    r" -- (?P<author>[^<\n]+) <(?P<address>\S+)>  (?P<date>.+)",
    re.MULTILINE,
)
CHANGELOG_FIELDS = {
    "package": "What is the name of the package?",
    "version": "What is the version?",
    "urgency": "What is the urgency?",
    "author": "Who signed it?",
    "address": "What is the e-mail address?",
    "reviewer": "Who reviewed it?",  # No entry says.
}
FILM_FIELDS = {
    "Actor": "Who stars in the film?",
    "Director": "Who directed the film?",
    "Year": "What year is the film from?",
    "Genre": "What genre is the film?",
}

Labelled = dict[str, dict[str, list[str]]]  # For each text, each field's references.


def changelogs(folder: str) -> Labelled:
    paths = sorted(pathlib.Path(folder).glob("*/changelog.Debian.gz"))
    texts = (gzip.decompress(path.read_bytes()).decode(errors="replace") for path in paths)
    entries = (entry for text in texts for entry in _ENTRY.finditer(text) if len(entry[0]) < 500)
    found = {entry[0]: {name: [v] for name, v in entry.groupdict().items()} for entry in entries}
    return {text: fields | {"reviewer": []} for text, fields in found.items()}


def films(path: str) -> Labelled:
    labelled = {}
    for block in pathlib.Path(path).read_text().strip().split("\n\n"):
        pairs = [line.split("\t") for line in block.splitlines()]
        spans: dict[str, list[str]] = {}
        for tag, word in pairs:
            own = spans.setdefault(tag[2:], [])
            own.append(f"{own.pop()} {word}" if tag[0] == "I" and own else word)
        labelled[" ".join(word for _, word in pairs)] = {n: spans.get(n, []) for n in FILM_FIELDS}
    return labelled


def compare(job: str, labelled: Labelled, fields: dict[str, str]) -> None:
    texts = random.Random(0).sample(list(labelled), len(labelled))
    scored, teacher = texts[: SCORED.value], qa_models.load(adapting.TEACHER)
    with tempfile.TemporaryDirectory() as folder:
        began, began_cpu = time.perf_counter(), time.process_time()
        result = qa_models.adapt(texts[SCORED.value :], fields, teacher, folder)
        seconds, cpu_seconds = time.perf_counter() - began, time.process_time() - began_cpu
        readers = {
            "compact": qa_models.load(),
            "teacher": teacher,
            "adapted": qa_models.load(folder),
        }
    adapted = {"seconds": seconds, "cpu_seconds": cpu_seconds, "is_adapted": result.is_adapted}
    baseline, asked = Baseline(), list(itertools.product(fields.values(), scored[:60]))
    baseline.warm_up()
    began = time.perf_counter()
    baseline.answer_batch(*zip(*asked, strict=True))
    baseline_rate = len(asked) / (time.perf_counter() - began)
    for name, reader in readers.items():
        qa_models.extract(texts[-20:], fields, reader)
        began = time.perf_counter()
        rows = qa_models.extract(scored, fields, reader)
        rate = len(rows) * len(fields) / (time.perf_counter() - began)
        pairs = list(zip(rows, map(labelled.get, scored), strict=True))
        each = {
            field: 100 * fmean(metrics.f1(row[field] or "", right[field]) for row, right in pairs)
            for field in fields
        }
        speed = {"fields_a_second": rate, "times_the_baseline": rate / baseline_rate}
        show(job=job, reader=name, f1=fmean(each.values()), **each, **speed, **adapted)


def scale(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/in.csv", "w") as file:
            file.write("id,text\n")
            file.writelines(f"{n},Order {n} came to ${n * 7 % 9973}.\n" for n in range(count))
        command = [sys.executable, "-m", "launch.extract", f"--input={folder}/in.csv"]
        command += ["--column=text", "--field=total=How much?", f"--output={folder}/out.csv"]
        began = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    seconds, cpu_seconds = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    megabytes = usage.ru_maxrss // 1024
    show(rows=count, status=status, seconds=seconds, cpu_seconds=cpu_seconds, megabytes=megabytes)


def main(_: list[str]) -> None:
    adapting.SETTINGS.update(parse_settings(SET.value))
    for count in ROWS.value:
        scale(int(count))
    if CHANGELOGS.value:
        compare("changelogs", changelogs(CHANGELOGS.value), CHANGELOG_FIELDS)
    if FILMS.value:
        compare("films", films(FILMS.value), FILM_FIELDS)


if __name__ == "__main__":
    app.run(main)
