"""What all models share: their config, how they are built and saved, and their loss."""

import dataclasses
from typing import Any, ClassVar, Self

import keras
from keras import ops

from qa_models.errors import InputError
from qa_models.layers.masking import mask_logits
from qa_models.text.batch import (
    MAX_PIECES,
    WORD_CHARACTERS,
    Batch,
    SpanLogits,
    Targets,
    Tensor,
    Words,
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelConfig:
    """The settings of every architecture.

    Attributes:
        vocabulary_size: The rows of the word table; `models.build` fills it in.
        vector_width: Its columns, likewise.
        window: The most word pieces of a context that the model reads at a time.
        overlap: The pieces that neighbouring windows share.
    """

    vocabulary_size: int = 1
    vector_width: int = 1
    window: int = 400
    overlap: int = 96

    def __post_init__(self) -> None:
        if not 2 * MAX_PIECES <= self.overlap <= self.window // 2:
            raise InputError(
                f"overlap must be at least {2 * MAX_PIECES} and at most half of window. "
                f"Received: overlap={self.overlap}, window={self.window}."
            )

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict` and a trip through JSON, which has no tuples."""
        fields = {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}
        return cls(**fields)

    @property
    def max_question_pieces(self) -> int | None:
        """The longest question that the architecture can read, if it has a limit."""
        return None

    def window_beside(self, question_pieces: Tensor) -> Tensor | int:
        """The window's size for questions of these lengths."""
        return self.window


class SpanModel(keras.Model):
    """A model that takes a `Batch` of words and returns `SpanLogits` over the context's words.

    A subclass names its `config_class`, makes its layers in `__init__` and defines `call`. It then
    trains, saves and exports like any other. `compile` needs no loss: `fit` uses `span_loss`.
    """

    config_class: ClassVar[type[ModelConfig]]
    architectures: ClassVar[dict[str, type["SpanModel"]]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "config_class" in vars(cls):
            # A notebook or a reloaded module may define the same class again.
            first = SpanModel.architectures.get(cls.__name__, cls)
            if (first.__module__, first.__qualname__) != (cls.__module__, cls.__qualname__):
                raise InputError(
                    f"{first.__module__} has an architecture named {cls.__name__} already. Run "
                    "folders know a model by its class's name, so choose another."
                )
            SpanModel.architectures[cls.__name__] = cls
            keras.saving.register_keras_serializable(package="qa_models")(cls)

    def __init__(self, config: ModelConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config: Any = config

    def build(self, input_shape: Any = None) -> None:
        """Makes the weights by reading two words, so that no width is worked out by hand."""
        ones = ops.ones((2, 2), "int32")
        keys, characters = ops.ones((2, 2, 3), "int32"), ops.ones((2, 2, WORD_CHARACTERS), "int32")
        words = Words(ones * 0, ops.cumsum(ones, axis=1) - 1, keys, ones, characters, ones > 0)
        self.call(Batch(words, words))

    def get_build_config(self) -> dict[str, Any]:
        return {"input_shape": None}

    def build_from_config(self, config: dict[str, Any]) -> None:
        self.build()

    def compute_loss(
        self,
        x: Batch | None = None,
        y: Targets | None = None,
        y_pred: SpanLogits | None = None,
        sample_weight: Tensor | None = None,
        training: bool = True,
    ) -> Tensor:
        if self.loss is not None:
            return super().compute_loss(x, y, y_pred, sample_weight, training)
        if y is None or y_pred is None or sample_weight is not None:
            raise InputError("A span model is fitted on pairs of Batch and Targets, unweighted.")
        return span_loss(y, y_pred) + sum(ops.sum(ops.cast(x, "float32")) for x in self.losses)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "config": dataclasses.asdict(self.config)}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        return cls(**{**config, "config": cls.config_class.from_json(config["config"])})


def span_losses(targets: Targets, logits: SpanLogits) -> tuple[Tensor, Tensor]:
    """Each row's share of the loss, and of its question: `[batch]` twice.

    A question's loss is the cross-entropy of its start plus that of its end, each under one softmax
    over "no answer" and the scored words of all its windows (the shared normalisation of Clark and
    Gardner, 2018). That is what makes logits comparable across the windows of a long text.
    """
    together = targets.groups[:, None] == targets.groups[None, :]  # [batch, batch]
    real = ops.cast(targets.groups >= 0, "float32")
    shares = real / ops.sum(ops.cast(together, "float32"), axis=1)
    losses = 0.0
    for wanted, odds in zip((targets.start, targets.end), logits.odds(), strict=True):
        windows = ops.logsumexp(mask_logits(odds, targets.scored), axis=1)
        total = ops.softplus(ops.logsumexp(mask_logits(windows[None, :], together), axis=1))
        expected = ops.sum(ops.where(targets.scored, wanted * odds, 0.0), axis=1)
        losses += total * shares - expected * real
    return losses, shares


def span_loss(targets: Targets, logits: SpanLogits) -> Tensor:
    """The mean of `span_losses` over the questions of a batch."""
    losses, shares = span_losses(targets, logits)
    return ops.sum(losses) / ops.maximum(ops.sum(shares), 1.0)
