"""Converts a Model2Vec model to the int8 embedder that passage search bundles.

python -m recipes.bundle_embedder
"""

import gzip
import json
import pathlib

import huggingface_hub
import numpy as np
import tokenizers
from absl import app, flags
from safetensors.numpy import load_file

from qa_models.retrieval import embedder

MODEL = flags.DEFINE_string("model", "minishlab/potion-retrieval-32M", "A Model2Vec hub name.")
WIDTH = flags.DEFINE_integer("width", 256, "The number of leading dimensions to keep.")
OUTPUT = flags.DEFINE_string("output", str(embedder.EMBEDDER_DIRECTORY), "The output directory.")


def main(_: list[str]) -> None:
    output_directory = pathlib.Path(OUTPUT.value)
    output_directory.mkdir(parents=True, exist_ok=True)
    weights_path = huggingface_hub.hf_hub_download(MODEL.value, "model.safetensors")
    tokenizer_path = huggingface_hub.hf_hub_download(MODEL.value, "tokenizer.json")
    tokenizer = tokenizers.Tokenizer.from_file(tokenizer_path)
    tokenizer.no_truncation()
    tokenizer.no_padding()

    table = load_file(weights_path)["embeddings"][:, : WIDTH.value].astype(np.float32)
    scales = np.maximum(np.abs(table).max(axis=1), 1e-12) / 127
    quantized_table = np.rint(table / scales[:, None]).astype(np.int8)
    scales[tokenizer.token_to_id("[UNK]")] = 0
    np.save(output_directory / embedder.TABLE_FILE, quantized_table)
    np.save(output_directory / embedder.SCALES_FILE, scales)
    definition = json.dumps(json.loads(tokenizer.to_str()), separators=(",", ":"))
    (output_directory / embedder.TOKENIZER_FILE).write_bytes(
        gzip.compress(definition.encode(), mtime=0)
    )


if __name__ == "__main__":
    app.run(main)
