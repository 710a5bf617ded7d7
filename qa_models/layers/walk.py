"""Finds the layers inside a layer, by names that stay the same from process to process."""

from collections.abc import Iterator, Mapping

import keras


def children(layer: keras.Layer) -> dict[str, keras.Layer]:
    """A layer's own layers, by the attribute that holds each, with its index or key.

    Keras's own names will not do: they number layers in the order in which a process made them.
    Another library's layers, which it keeps to itself, do have names of their own.
    """
    found: dict[int, tuple[str, keras.Layer]] = {}
    for name, value in sorted(vars(layer).items(), key=lambda item: (item[0][0] == "_", item[0])):
        items = value.items() if isinstance(value, Mapping) else [("", value)]
        for key, item in enumerate(value) if isinstance(value, list | tuple) else items:
            if isinstance(item, keras.Layer):
                found.setdefault(id(item), (item.name if name[0] == "_" else f"{name}{key}", item))
    return dict(found.values())


def walk(layer: keras.Layer) -> Iterator[tuple[str, keras.Layer]]:
    """`layer` and all below it, once each, with paths such as "encoder/norm/"."""
    seen: set[int] = set()
    waiting = [("", layer)]
    while waiting:
        path, layer = waiting.pop()
        if id(layer) not in seen:
            seen.add(id(layer))
            yield path, layer
            waiting += [(f"{path}{name}/", one) for name, one in children(layer).items()][::-1]
