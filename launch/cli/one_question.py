"""Skips start-up work that pays only in a process that goes on to answer many questions."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def quick_start() -> Iterator[None]:
    """Builds no graph, and collects no garbage: nearly all that imports allocate stays in use."""
    gc.disable()
    try:
        from qa_models.inference.runtime import skip_tracing

        with skip_tracing():
            yield
    finally:
        gc.freeze()  # Spares the collections that Python makes as it exits, too.
        gc.enable()
