"""Opens a pretrained encoder as a keras-nlp backbone, with its vocabulary."""

from typing import Any, NamedTuple

from qa_models.errors import InputError
from qa_models.hub.checkpoint import Checkpoint, is_checkpoint
from qa_models.text.vocabulary import Vocabulary

_ACTIVATIONS = {"gelu": True, "gelu_new": False, "gelu_fast": False, "gelu_pytorch_tanh": False}


class Pretrained(NamedTuple):
    """`settings` are the fields of `TransformerConfig` where it departs from keras-nlp's class."""

    backbone: Any
    vocabulary: Vocabulary
    settings: dict[str, Any]


def load_backbone(source: str, **kwargs: Any) -> Pretrained:
    """Takes a hub name, a keras-nlp preset, or a folder of either. `kwargs` are the backbone's."""
    if is_checkpoint(source):
        checkpoint = Checkpoint(source)
        if "class_name" not in checkpoint.config:  # The hub has presets too.
            return _from_checkpoint(checkpoint, **kwargs)
    return _from_preset(source, **kwargs)


def _from_checkpoint(checkpoint: Checkpoint, **kwargs: Any) -> Pretrained:
    from qa_models.hub.tokenizer import read_vocabulary
    from qa_models.hub.weights import make_backbone

    family, config = checkpoint.backbone, checkpoint.config
    activation = config.get("hidden_act", config.get("activation", "gelu"))
    positions = config.get("position_embedding_type") or "absolute"
    if activation not in _ACTIVATIONS or positions != "absolute":
        raise InputError(
            f"{checkpoint.name} has {activation} and {positions} positions. Only GELU and absolute "
            "positions can be run."
        )
    vocabulary = read_vocabulary(checkpoint)
    # A BERT may have XLM-RoBERTa's tokeniser, whose inputs are all of one token type.
    is_like_bert = "[CLS]" in vocabulary.tokens
    try:
        backbone = make_backbone(checkpoint, int(is_like_bert), **kwargs)
    except InputError:
        raise
    except (KeyError, ValueError) as error:
        raise InputError(f"{checkpoint.name} does not fit its config.json: {error!r}.") from error
    settings = {
        "exact_gelu": _ACTIVATIONS[activation],
        "epsilon": config.get("layer_norm_eps", 1e-12),
        "separators": 1 if is_like_bert and family != "RobertaBackbone" else 2,
    }
    return Pretrained(backbone, vocabulary, settings)


def _from_preset(preset: str, **kwargs: Any) -> Pretrained:
    import keras_nlp

    try:
        backbone = keras_nlp.models.Backbone.from_preset(preset, **kwargs)
        tokenizer = keras_nlp.tokenizers.Tokenizer.from_preset(preset)
    except Exception as error:  # Each hub client has errors of its own.
        reason = str(error).strip().split("\n")[0]
        raise OSError(
            f"Cannot load the pretrained model {preset!r} as a hub name, a folder or a keras-nlp "
            f"preset: {reason}"
        ) from error
    if not isinstance(tokenizer, keras_nlp.tokenizers.WordPieceTokenizer):
        raise InputError(f"The keras-nlp preset {preset!r} does not use WordPiece, as BERT does.")
    vocabulary = Vocabulary.build(tokenizer.get_vocabulary(), cased=not tokenizer.lowercase)
    return Pretrained(backbone, vocabulary, {})
