"""Writes a distilled student, or a fine-tuned copy of one, as the bundled reader "minilm"."""

import dataclasses
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from absl import app, flags

from qa_models.inference.checkpoints import load_checkpoint
from qa_models.storage import arrays, run_folder
from qa_models.storage.metadata import PRETRAINED
from qa_models.storage.weights import get_weights
from recipes.distillation.export_student import export_student
from tfrecords.files import write_atomically

BACKBONE = "hf://cross-encoder/ms-marco-MiniLM-L6-v2"
_MIN_QUANTIZED_SIZE = 100_000  # Elements. Smaller matrices stay in float32.

STUDENT = flags.DEFINE_string(
    "student", None, "A student's .npz archive, or a model directory trained with --init=minilm."
)
INITIAL_CHECKPOINT = flags.DEFINE_string(
    "initial_checkpoint", BACKBONE, "The cross-encoder that has an archive's config and tokenizer."
)
OUTPUT_DIRECTORY = flags.DEFINE_string(
    "output_directory", str(PRETRAINED / "minilm"), "The model directory to write."
)


def load_student(archive_path: Path, initial_checkpoint: str) -> run_folder.Run:
    """Opens a student's archive, with the config and tokenizer of `initial_checkpoint`."""
    with tempfile.TemporaryDirectory() as directory:
        checkpoint_directory = Path(directory, "student")
        export_student(archive_path, initial_checkpoint, checkpoint_directory)
        return load_checkpoint(checkpoint_directory, "float32")


def quantize_weights(weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Converts large matrices to int8, with one scale per output unit or per embedding row.

    A student's archive has the same scales, so its values are reproduced to float32 precision.
    """
    entries = dict(weights)
    for name, weight in weights.items():
        if weight.size < _MIN_QUANTIZED_SIZE or "position" in name:
            continue
        axes: tuple[int, ...] = (0,)  # [inputs, outputs] or [inputs, heads, head width]
        if name.endswith("embeddings"):  # [tokens, hidden]
            axes = (1,)
        elif "attention_output" in name:  # [heads, head width, outputs]
            axes = (0, 1)
        entries |= arrays.quantize_array(name, weight, axes)
    return entries


def save_bundle(run: run_folder.Run, output_directory: Path) -> None:
    """Writes `run` in int8, uncalibrated and without local paths."""
    config = run.model.config
    if not getattr(config, "has_relevance_head", False):
        raise app.UsageError("--student must be a transformer with a relevance head.")
    run.model.config = dataclasses.replace(config, backbone=BACKBONE, freeze_words=False)
    # `abstains` is left false: a named reader returns its best span unless asked to abstain.
    run_folder.save_run(run_folder.Run(run.model, run.vocabulary), output_directory)
    quantized = arrays.pack(quantize_weights(get_weights(run.model)))
    write_atomically(output_directory / run_folder.WEIGHTS, quantized)


def main(_: list[str]) -> None:
    student_path = Path(STUDENT.value or "")
    if student_path.is_dir():
        run = run_folder.load_run(student_path, dtype="float32")
    else:
        run = load_student(student_path, INITIAL_CHECKPOINT.value)
    save_bundle(run, Path(OUTPUT_DIRECTORY.value))


if __name__ == "__main__":
    flags.mark_flag_as_required(STUDENT)
    app.run(main)
