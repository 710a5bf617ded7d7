"""A model's weights under names that stay the same from process to process."""

from collections.abc import Mapping

import keras
import numpy as np

from qa_models.errors import InputError
from qa_models.layers.common.word_embedding import WordEmbedding
from qa_models.layers.walk import children, walk


def named_weights(model: keras.Layer) -> dict[str, keras.Variable]:
    """Every weight but the frozen word table, by the attributes that lead to it."""
    names: dict[int, str | None] = {}
    for path, layer in walk(model):
        inner = {id(w) for child in children(layer).values() for w in child.weights}
        for weight in layer.weights:
            if id(weight) not in inner:
                frozen = isinstance(layer, WordEmbedding)
                names.setdefault(id(weight), None if frozen else _unique(path, weight, names))
    return {name: weight for weight in model.weights if (name := names[id(weight)])}


def get_weights(model: keras.Layer) -> dict[str, np.ndarray]:
    """The values of `named_weights`."""
    return {name: weight.numpy() for name, weight in named_weights(model).items()}


def set_weights(model: keras.Layer, values: Mapping[str, np.ndarray]) -> None:
    """The inverse of `get_weights`. Every name and shape must agree."""
    weights = named_weights(model)
    wanted = {(name, tuple(weight.shape)) for name, weight in weights.items()}
    if odd := wanted ^ {(name, value.shape) for name, value in values.items()}:
        raise InputError(f"The weights do not fit the model's config, first at {min(odd)[0]}.")
    for name, weight in weights.items():
        weight.assign(values[name])


def _unique(path: str, weight: keras.Variable, names: Mapping[int, str | None]) -> str:
    """An unnamed weight is numbered within its layer, not by Keras's running count."""
    stem = "variable" if weight.name.startswith("variable") else weight.name
    taken = sum(1 for name in names.values() if name and name.split("#")[0] == path + stem)
    return f"{path}{stem}#{taken}" if taken else path + stem
