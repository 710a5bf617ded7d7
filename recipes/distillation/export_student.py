"""Writes a student's int8 archive as a float32 BERT question-answering checkpoint.

The relevance head (`bert.pooler.*` and `classifier.*`) stays in the file under its original names.
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from qa_models.hub.checkpoint import CONFIG, WEIGHTS, Checkpoint

_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "vocab.txt")


def export_student(archive_path: Path, initial_checkpoint: str, output_directory: Path) -> None:
    """Dequantizes an archive of Hugging Face tensors, in which an int8 NAME has a NAME.scale."""
    with np.load(archive_path) as archive:
        tensors = {
            name: (archive[name] * archive.get(f"{name}.scale", 1)).astype(np.float32)
            for name in archive
            if not name.endswith(".scale")
        }
    checkpoint = Checkpoint(initial_checkpoint)
    output_directory.mkdir(parents=True)
    save_file(tensors, output_directory / WEIGHTS, {"format": "pt"})
    config = {key: value for key, value in checkpoint.config.items() if "label" not in key}
    config["architectures"] = ["BertForQuestionAnswering"]
    (output_directory / CONFIG).write_text(json.dumps(config, indent=2))
    for name in _TOKENIZER_FILES:
        if path := checkpoint.find(name):
            shutil.copyfile(path, output_directory / name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("initial_checkpoint", help="Supplies the config and tokenizer.")
    parser.add_argument("output_directory", type=Path)
    flags = parser.parse_args()
    export_student(flags.archive, flags.initial_checkpoint, flags.output_directory)


if __name__ == "__main__":
    main()
