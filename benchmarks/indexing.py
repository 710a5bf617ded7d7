"""The time and memory of `qa-models index`, of an update and of a question, as the text grows.

The text is a labelled file's sentences, drawn at random into paragraphs, in files of 100 KB. Its
vocabulary does not grow, so each word's postings grow as fast as the text. Needs Linux.
"""

import os
import pathlib
import random
import statistics
import subprocess
import sys
import tempfile
import time

from absl import app, flags

import qa_models
from benchmarks.readers import show

INPUT = flags.DEFINE_string("input", None, "A labelled file, such as SQuAD's.", required=True)
MEGABYTES = flags.DEFINE_list("megabytes", ["10", "100", "1000"], "The sizes.")
QUESTIONS = 40


def write_files(folder: pathlib.Path, sentences: list[str], megabytes: int) -> None:
    chance = random.Random(0)
    count = round(100_000 / (5 * statistics.fmean(map(len, sentences)) + 10))
    folder.mkdir()
    for number in range(10 * megabytes):
        paragraphs = (". ".join(chance.choices(sentences, k=5)) + "." for _ in range(count))
        (folder / f"{number}.txt").write_text("\n\n".join(paragraphs))


def index(files: pathlib.Path, output: pathlib.Path) -> tuple[float, float]:
    """The command's seconds, start-up included, and its peak in GB."""
    command = [sys.executable, "-m", "launch.index", f"--file={files}", f"--output={output}"]
    began, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            _, _, rest = pathlib.Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")
            peak = int(rest.split()[0]) if rest else peak
            time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"{' '.join(command)} ended with status {process.returncode}.")
    return time.perf_counter() - began, peak * 1024 / 1e9


def main(_: list[str]) -> None:
    examples = qa_models.read_examples(INPUT.value)
    sentences = [s for text in dict.fromkeys(e.context for e in examples) for s in text.split(". ")]
    questions = [example.question for example in random.Random(0).sample(examples, QUESTIONS)]
    reader = qa_models.load()
    reader.search_passages(questions[0], sentences[:1])
    for megabytes in map(int, MEGABYTES.value):
        with tempfile.TemporaryDirectory() as name:
            files, output = pathlib.Path(name, "files"), pathlib.Path(name, "index")
            write_files(files, sentences, megabytes)
            seconds, peak = index(files, output)
            (files / "0.txt").write_text("It has changed.")
            update, _ = index(files, output)
            began = time.perf_counter()
            opened = qa_models.Index.open(output)
            reader.search_passages("What comes first?", opened)
            first = time.perf_counter()
            for question in questions:
                reader.search_passages(question, opened)
            show(
                megabytes=megabytes,
                build_seconds=seconds,
                peak_gb=peak,
                index_megabytes=sum(map(os.path.getsize, output.rglob("*"))) / 1e6,
                update_seconds=update,
                open_seconds=first - began,
                question_ms=1000 * (time.perf_counter() - first) / QUESTIONS,
            )


if __name__ == "__main__":
    app.run(main)
