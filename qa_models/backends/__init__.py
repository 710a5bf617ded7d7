"""The array and string operations in which the text and span pipeline is written.

`ops.<name>` resolves to the function of that name in the current backend:

    with use_backend("numpy"):
        tokens = split_words(to_tensor(["Two words"]))  # NumPy arrays; TensorFlow is not imported.

The backend is a context variable, so it is chosen for each call and each thread. The default is
"tensorflow", the backend of training, GPUs and the SavedModel export. An object that holds lookup
tables, such as an `Encoder`, must be called on the backend on which it was constructed.

Code that runs on both backends follows three rules. Strings are UTF-8 `bytes`. Indices are never
negative. Augmented assignment is applied only to a new array, because NumPy updates it in place.
"""

import contextlib
import contextvars
import functools
import importlib
from collections.abc import Iterator
from types import ModuleType
from typing import Any, Literal

import numpy as np

BackendName = Literal["numpy", "tensorflow"]
Tensor = Any  # A `tf.Tensor` or an `np.ndarray`.
Ragged = Any  # A `tf.RaggedTensor` or a `RaggedArray`.

_backend_name: contextvars.ContextVar[BackendName] = contextvars.ContextVar(
    "qa_models_backend", default="tensorflow"
)


@contextlib.contextmanager
def use_backend(name: BackendName) -> Iterator[None]:
    """Selects the backend of `ops` for the current thread until the block exits."""
    token = _backend_name.set(name)
    try:
        # The pipeline relies on IEEE results such as log(0) = -inf, for which NumPy would warn.
        with np.errstate(all="ignore"):
            yield
    finally:
        _backend_name.reset(token)


@functools.cache
def _import_backend(name: BackendName) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}_backend")


class _Dispatcher:
    """Forwards attribute access to the current backend's module, importing it on first use."""

    def __getattribute__(self, name: str) -> Any:
        if name[0] == "_":  # Introspection must not import a backend.
            return object.__getattribute__(self, name)
        return getattr(_import_backend(_backend_name.get()), name)


ops: Any = _Dispatcher()
