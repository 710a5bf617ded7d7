"""Train a reader or fine-tune one. The same command resumes a stopped run.

qa-models train --init=compact --train=mine.csv --output=run
qa-models train --preset=bidaf --train=train-v1.1.json --output=run --set dropout=0.2
"""

import sys

from absl import flags

import qa_models
from launch.cli import outputs
from launch.cli.command import Command
from launch.cli.settings import parse_settings, parse_weights
from qa_models.inference import cpu
from qa_models.storage.metadata import has_transformer

FLAGS = flags.FlagValues()
TRAIN = flags.DEFINE_multi_string(
    "train",
    None,
    "A labelled file or prepared records. Repeat for several. FILE@3 has three times the weight.",
    flag_values=FLAGS,
)
OUTPUT = flags.DEFINE_string(
    "output", "", "The run folder: new, empty or this same run's.", flag_values=FLAGS
)
PRESET = flags.DEFINE_string(
    "preset",
    None,
    "The architecture to train from scratch: compact, transformer, baseline, bidaf, bidaf_cnn, "
    "rnet or qanet.",
    flag_values=FLAGS,
)
INIT = flags.DEFINE_string(
    "init", None, "The name or run folder of a reader to fine-tune.", flag_values=FLAGS
)
DEV = flags.DEFINE_string(
    "dev", None, "Questions to score on. By default, some of --train.", flag_values=FLAGS
)
EPOCHS = flags.DEFINE_integer("epochs", None, "Passes over --train.", flag_values=FLAGS)
VECTORS = flags.DEFINE_string(
    "vectors",
    None,
    "A GloVe file or a keras-nlp preset, in place of the bundled word table.",
    flag_values=FLAGS,
)
STRATEGY = flags.DEFINE_string(
    "strategy", "default", "default, mirrored, multi_worker or tpu.", flag_values=FLAGS
)
PRECISION = flags.DEFINE_string(
    "precision",
    "float32",
    "float32, mixed_bfloat16, mixed_float16, or auto for the device's fastest.",
    flag_values=FLAGS,
)
TEACHER = flags.DEFINE_string(
    "teacher", None, "The name or run folder of a reader to distil.", flag_values=FLAGS
)
CONFIG = flags.DEFINE_string(
    "config", None, "A TOML file of settings, which --set overrules.", flag_values=FLAGS
)
SET = flags.DEFINE_multi_string(
    "set", None, "key=value for a setting of the model or of training. Repeat.", flag_values=FLAGS
)


def run() -> None:
    settings = parse_settings(SET.value or [])
    outputs.check_folder(OUTPUT.value)
    if STRATEGY.value == "default":
        is_large = has_transformer(INIT.value) if INIT.value else PRESET.value == "transformer"
        cpu.tune_process(is_large, needs_onednn=True)
    qa_models.train(
        parse_weights(TRAIN.value or []),
        OUTPUT.value,
        preset=PRESET.value,
        init=INIT.value,
        dev=DEV.value,
        epochs=EPOCHS.value,
        vectors=VECTORS.value,
        strategy=STRATEGY.value,
        precision=PRECISION.value,
        teacher=TEACHER.value,
        settings=settings,
        config=CONFIG.value,
    )


command = Command(
    "train", __doc__, FLAGS, run, required=["train", "output"], one_of=["preset", "init"]
)

if __name__ == "__main__":
    sys.exit(command.main())
