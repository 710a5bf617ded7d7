"""Times readers through every interface, singly and in bulk, beside their baselines.

Text goes in and text comes out, and no two questions share a paragraph. Each interface has a
process of its own, so that its peak memory is its own. A reader's interfaces and its baselines take
turns, so that a change in the machine's speed touches them alike. The baselines are tinyroberta on
ONNX Runtime, a bare `import tensorflow` and, for a classic preset, its plain stock-Keras form. A
preset has untrained weights. Prints a line of JSON for each reader, interface and size of input.
"""

import collections
import contextlib
import random
import tempfile

import numpy as np
from absl import app, flags

from benchmarks.interfaces import INTERFACES, Pairs, run_verb
from benchmarks.readers import BASELINE, articles, show
from benchmarks.timer import Timer, apart
from tfrecords import read_examples

CLASSICS = ["baseline", "bidaf", "bidaf_cnn", "rnet", "qanet"]
PRESETS = [*CLASSICS, "transformer"]
DEV = flags.DEFINE_string("dev", None, "SQuAD 1.1's dev file.", required=True)
READERS = flags.DEFINE_list(
    "readers",
    ["compact", "accurate", "tinyroberta", "distilbert", *PRESETS],
    "Names, presets or folders.",
)
INTERFACE_NAMES = flags.DEFINE_list("interfaces", list(INTERFACES), "The ways to ask.")
SIZES = flags.DEFINE_list("sizes", ["short", "usual", "long"], "30 words, a paragraph, an article.")
SECONDS = flags.DEFINE_float("seconds", 1.5, "About how long a turn takes.")
ROUNDS = flags.DEFINE_integer("rounds", 3, "The turns that each interface has.")


def make_inputs(path: str) -> dict[str, Pairs]:
    examples = read_examples(path)
    texts = articles(examples)
    examples = list({example.context: example for example in examples}.values())
    random.Random(0).shuffle(examples)
    return {
        "short": [
            (e.question, e.context[max(e.answers[0].start - 90, 0) :][:180]) for e in examples
        ],
        "usual": [(e.question, e.context) for e in examples],
        "long": [(e.question, texts[e.title]) for e in examples],
    }


def bulk_size(timer: Timer, pairs: Pairs) -> int:
    """How many questions fill a turn."""
    count = 2
    while (taken := timer.together(pairs[-count:])) < SECONDS.value / 4 and count < len(pairs):
        count *= 4
    return int(np.clip(count * SECONDS.value / taken, 2, len(pairs)))


def measure(timers: dict[str, Timer], baseline: Timer, pairs: Pairs) -> dict[str, dict[str, float]]:
    """Each timer's figures. All are asked the same questions, and new ones in each round."""
    count = bulk_size(next(iter(timers.values())), pairs)
    singles, bulks = collections.defaultdict(list), collections.defaultdict(list)
    for turn in range(ROUNDS.value):
        first = turn * len(pairs) // ROUNDS.value
        asked = [*pairs[first:], *pairs[:first]]
        for name, timer in {BASELINE: baseline, **timers}.items():
            singles[name] += timer.in_turn(asked, SECONDS.value)
            if name not in (BASELINE, "bare_import"):
                bulks[name].append(timer.together(asked[:count]))
    return {
        name: {
            "median_ms": 1000 * float(np.median(singles[name])),
            "p99_ms": 1000 * float(np.quantile(singles[name], 0.99)),
            # The baseline is fastest with one question a call.
            "per_second": float(count / np.mean(bulks[name] or np.multiply(singles[name], count))),
            "megabytes": timer.megabytes(),
        }
        for name, timer in {BASELINE: baseline, **timers}.items()
    }


def save_untrained(preset: str, folder: str) -> str:
    from qa_models.models import PRESETS
    from qa_models.storage.new_run import new_run
    from qa_models.storage.run_folder import save_run

    save_run(new_run(PRESETS[preset]), folder)
    return folder


def sources(name: str, folder: str) -> dict[str, str]:
    """What each interface and baseline is to open."""
    source = apart(save_untrained, name, f"{folder}/run") if name in PRESETS else name
    interfaces = dict.fromkeys(INTERFACE_NAMES.value, source)
    if saved := [interface for interface in interfaces if interface.startswith("saved_model")]:
        run_verb("export", f"--model={source}", f"--output={folder}/export")
        interfaces |= dict.fromkeys(saved, f"{folder}/export/1")
    if "command_line" in interfaces:
        interfaces["bare_import"] = ""
    return interfaces | ({"plain_keras": name} if name in CLASSICS else {})


def main(_: list[str]) -> None:
    inputs = make_inputs(DEV.value)
    with Timer("python", BASELINE) as baseline:
        for name in READERS.value:
            with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
                interfaces = sources(name, folder).items()
                timers = {
                    interface: stack.enter_context(Timer(interface, source))
                    for interface, source in interfaces
                }
                for timer in (baseline, *timers.values()):
                    timer.wait()
                for size in SIZES.value:
                    rows = measure(timers, baseline, inputs[size])
                    for interface, row in rows.items():
                        ratios = {
                            "latency_ratio": row["median_ms"] / rows[BASELINE]["median_ms"],
                            "speed_ratio": row["per_second"] / rows[BASELINE]["per_second"],
                        }
                        show(reader=name, size=size, interface=interface, **row, **ratios)


if __name__ == "__main__":
    app.run(main)
