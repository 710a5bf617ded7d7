"""Reads a checkpoint's tokeniser as a `Vocabulary`."""

import importlib
import json
import pathlib
from typing import Any

import tokenizers

from qa_models.errors import InputError
from qa_models.hub.checkpoint import Checkpoint
from qa_models.text.vocabulary import UNKNOWN, Vocabulary


def read_vocabulary(checkpoint: Checkpoint) -> Vocabulary:
    """WordPiece and byte pairs run in core ops. Any other tokeniser is kept in the vocabulary."""
    settings = checkpoint.read_json("tokenizer_config.json")
    if (splitter := settings.get("word_tokenizer_type", "basic")) != "basic":
        raise InputError(f"{checkpoint.name} splits words with {splitter}, which cannot be run.")
    tokenizer = _open(checkpoint, settings)
    ids = tokenizer.get_vocab(with_added_tokens=False)
    by_id = {number: token for token, number in ids.items()}
    tokens = [by_id.get(number, f"[gap {number}]") for number in range(max(by_id) + 1)]

    model, normalizer = tokenizer.model, tokenizer.normalizer
    if isinstance(model, tokenizers.models.BPE) and "Ġ" in ids:
        merges = json.loads(tokenizer.to_str())["model"]["merges"]
        return Vocabulary(tokens, {}, cased=True, merges=[" ".join(pair) for pair in merges])
    if isinstance(model, tokenizers.models.WordPiece):
        is_bert = isinstance(normalizer, tokenizers.normalizers.BertNormalizer) and UNKNOWN in ids
        if is_bert and normalizer.strip_accents in (None, normalizer.lowercase):
            return Vocabulary.build(tokens, cased=not normalizer.lowercase)
    elif not isinstance(model, tokenizers.models.Unigram):
        raise InputError(
            f"{checkpoint.name} has a {type(model).__name__} tokeniser, which cannot be run. These "
            "can: WordPiece, byte-level BPE and SentencePiece's unigram."
        )
    return Vocabulary(tokens, {}, cased=True, tokenizer=tokenizer.to_str())


def _open(checkpoint: Checkpoint, settings: dict[str, Any]) -> Any:
    """transformers 5 saves only tokenizer.json. Earlier checkpoints may have only the others."""
    family = checkpoint.config["model_type"]
    try:
        if family.endswith("roberta"):
            if family == "roberta" and (path := checkpoint.find("vocab.json")):
                merges = str(checkpoint.require("merges.txt"))
                return tokenizers.Tokenizer(tokenizers.models.BPE.from_file(str(path), merges))
        elif path := checkpoint.find("vocab.txt"):
            tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece.from_file(str(path)))
            tokenizer.normalizer = tokenizers.normalizers.BertNormalizer(
                lowercase=settings.get("do_lower_case", True),
                strip_accents=settings.get("strip_accents"),
            )
            return tokenizer
        if path := checkpoint.find("tokenizer.json"):
            return tokenizers.Tokenizer.from_file(str(path))
        if path := checkpoint.find("sentencepiece.bpe.model"):
            return _from_sentencepiece(path)
    except (OSError, InputError):
        raise
    except Exception as error:  # `tokenizers` raises nothing more particular.
        raise InputError(f"The tokeniser of {checkpoint.name} is damaged: {error}.") from error
    raise InputError(f"{checkpoint.name} has no tokeniser: save that into it too.")


def _from_sentencepiece(path: pathlib.Path) -> Any:
    """XLM-RoBERTa has these four tokens in place of SentencePiece's first three."""
    messages = importlib.import_module("sentencepiece.sentencepiece_model_pb2")
    proto = messages.ModelProto.FromString(path.read_bytes())
    pieces = [(token, 0.0) for token in ("<s>", "<pad>", "</s>", "<unk>")]
    pieces += [(piece.piece, piece.score) for piece in proto.pieces[3:]]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, 3))
    if table := proto.normalizer_spec.precompiled_charsmap:
        tokenizer.normalizer = tokenizers.normalizers.Precompiled(table)
    return tokenizer
