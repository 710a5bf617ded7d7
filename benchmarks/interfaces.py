"""Each way to ask a reader, as a function of question and context pairs."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple
from unittest import mock

from benchmarks import http_client
from benchmarks.readers import open_reader, peak_megabytes
from qa_models.inference import cpu
from qa_models.storage.metadata import has_transformer

Pairs = Sequence[tuple[str, str]]
_ROWS_IN_A_REQUEST = 64


class Interface(NamedTuple):
    ask: Callable[[Pairs], object]
    megabytes: Callable[[], int] = peak_megabytes


@contextlib.contextmanager
def python(name: str) -> Iterator[Interface]:
    yield _reader_interface(open_reader(name))


@contextlib.contextmanager
def plain_keras(preset: str) -> Iterator[Interface]:
    """A `Reader` around the preset in stock Keras layers, with batches of the untuned size."""
    from benchmarks.plain_forms import plain_layers
    from qa_models import Reader, models
    from qa_models.storage.new_run import new_run

    with plain_layers(), mock.patch.object(cpu, "batch_words", return_value=6144):
        reader = Reader.from_run(new_run(models.PRESETS[preset]))
    yield _reader_interface(reader)


def _reader_interface(reader: Any) -> Interface:
    reader.warm_up()
    return Interface(lambda pairs: reader.answer_batch(*zip(*pairs, strict=True)))


@contextlib.contextmanager
def saved_model(folder: str, tuned: bool = False) -> Iterator[Interface]:
    """An export in plain TensorFlow. `tuned` takes the launchers' threads and the XLA signature."""
    if tuned:
        cpu.tune_process(has_transformer(folder), needs_onednn=True)
    import tensorflow as tf

    signature = "compiled" if tuned else "serving_default"
    model = tf.saved_model.load(folder)

    def ask(pairs: Pairs) -> object:
        questions, contexts = map(tf.constant, zip(*pairs, strict=True))
        return model.signatures[signature](question=questions, context=contexts)["answer"].numpy()

    ask([("When?", "In 1932.")])
    yield Interface(ask)


@contextlib.contextmanager
def http(name: str) -> Iterator[Interface]:
    with http_client.server(name) as (process, port):

        def ask(pairs: Pairs) -> None:
            firsts = range(0, len(pairs), _ROWS_IN_A_REQUEST)
            requests = [http_client.encode(pairs[i : i + _ROWS_IN_A_REQUEST]) for i in firsts]
            replies = http_client.send(port, requests, range(len(requests)), min(len(requests), 4))
            if failed := [reply for reply in replies if reply.status != 200]:
                raise RuntimeError(failed[0].body)

        yield Interface(ask, lambda: process.memory_info().rss >> 20)


@contextlib.contextmanager
def command_line(name: str) -> Iterator[Interface]:
    """A new process for each call: `answer` for one pair and `predict` for more."""
    peaks = [0]
    with tempfile.TemporaryDirectory() as folder:

        def ask(pairs: Pairs) -> None:
            if len(pairs) == 1:
                [(question, context)] = pairs
                flags = ["answer", f"--question={question}", f"--context={context}"]
            else:
                with open(f"{folder}/in.jsonl", "w") as file:
                    file.writelines(
                        json.dumps({"question": q, "context": c}) + "\n" for q, c in pairs
                    )
                flags = ["predict", f"--input={file.name}", f"--output={folder}/{len(peaks)}.json"]
            peaks.append(run_verb(*flags, f"--model={name}"))

        yield Interface(ask, lambda: max(peaks))


@contextlib.contextmanager
def bare_import(_: str) -> Iterator[Interface]:
    """What no launcher can do without."""
    peaks = [0]
    yield Interface(
        lambda _: peaks.append(_run_python("-c", "import tensorflow")), lambda: max(peaks)
    )


def run_verb(verb: str, *flags: str) -> int:
    """Runs a launcher, and returns its peak memory in megabytes."""
    return _run_python("-m", f"launch.{verb}", *flags)


def _run_python(*arguments: str) -> int:
    command = [sys.executable, *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments[1]} failed.")
    return usage.ru_maxrss // 1024


INTERFACES = {
    "python": python,
    "saved_model": saved_model,
    "saved_model_tuned": lambda folder: saved_model(folder, tuned=True),
    "http": http,
    "command_line": command_line,
}
BASELINES = {"bare_import": bare_import, "plain_keras": plain_keras}
