"""Tiny checkpoints in Hugging Face's format, with seeded weights."""

import json
import string

import numpy as np
import tokenizers
from safetensors.numpy import save_file

from qa_models.text.byte_pairs import BYTE_SYMBOLS

QUESTION, CONTEXT = "who built it?", "ada built the mill (北京), in 1932."
WIDTH, POSITIONS = 8, 512
LETTERS = string.ascii_lowercase + string.digits
UNIGRAMS = ["<s>", "<pad>", "</s>", "<unk>", "▁", *LETTERS, *"?(),.北京", "▁built", "北京", "),"]


def tokenizer_for(family):
    if family == "xlm-roberta":
        tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram([(t, -1) for t in UNIGRAMS], 3))
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    elif family == "roberta":
        tokens = ["<s>", "<pad>", "</s>", "<unk>", *BYTE_SYMBOLS.values(), "Ġb", "il"]
        ids = {token: number for number, token in enumerate(tokens)}
        tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ids, [("Ġ", "b"), ("i", "l")]))
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    else:
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "built", *LETTERS, *"?(),.北京"]
        ids = {token: n for n, token in enumerate(tokens + [f"##{letter}" for letter in LETTERS])}
        tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(ids, unk_token="[UNK]"))
        tokenizer.normalizer = tokenizers.normalizers.BertNormalizer()
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    return tokenizer


def write(folder, family, head=True, has_relevance_head=False, **config):
    """As transformers 5 saves a model without a pooler."""
    folder.mkdir()
    tokenizer, square = tokenizer_for(family), (WIDTH, WIDTH)
    tokenizer.save(str(folder / "tokenizer.json"))
    size, is_roberta = tokenizer.get_vocab_size(), family.endswith("roberta")
    config |= dict(model_type=family, vocab_size=size, max_position_embeddings=POSITIONS)
    tables = {"word": size, "position": POSITIONS}
    if family == "distilbert":
        config |= dict(dim=WIDTH, hidden_dim=16, n_layers=1, n_heads=2)
        names = [f"attention.{name}_lin" for name in ("q", "k", "v", "out")]
        names += ["ffn.lin1", "ffn.lin2", "sa_layer_norm", "output_layer_norm"]
    else:
        tables["token_type"] = 1 if is_roberta else 2
        config |= dict(hidden_size=WIDTH, intermediate_size=16, num_hidden_layers=1)
        config |= dict(num_attention_heads=2, type_vocab_size=tables["token_type"])
        config |= dict(layer_norm_eps=0.1)
        names = [f"attention.self.{name}" for name in ("query", "key", "value")]
        names += ["attention.output.dense", "intermediate.dense", "output.dense"]
        names += ["attention.output.LayerNorm", "output.LayerNorm"]
    stack = "transformer" if family == "distilbert" else "encoder"
    shapes = [*[square] * 4, (16, WIDTH), (WIDTH, 16), (WIDTH,), (WIDTH,)]
    layers = {f"{stack}.layer.0.{n}": shape for n, shape in zip(names, shapes, strict=True)}
    layers["embeddings.LayerNorm"] = (WIDTH,)
    wanted = {f"embeddings.{name}_embeddings.weight": (n, WIDTH) for name, n in tables.items()}
    for name, shape in layers.items():
        wanted |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    if head:
        wanted = {f"{family.removeprefix('xlm-')}.{name}": shape for name, shape in wanted.items()}
        wanted |= {"qa_outputs.weight": (2, WIDTH), "qa_outputs.bias": (2,)}
    if has_relevance_head:
        wanted |= {"bert.pooler.dense.weight": square, "bert.pooler.dense.bias": (WIDTH,)}
        wanted |= {"classifier.weight": (1, WIDTH), "classifier.bias": (1,)}
    random = np.random.RandomState(0)
    weights = {name: random.normal(size=shape).astype("float32") for name, shape in wanted.items()}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(config))
    return folder
