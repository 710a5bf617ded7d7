"""Runs one LiteRT model from any number of threads."""

import os
import queue
from collections.abc import Sequence

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from qa_models.litert.graph_builder import GraphBuilder
from qa_models.parallel import count_cores


class _Session:
    """One single-threaded interpreter. It is not thread-safe."""

    def __init__(self, model: bytes) -> None:
        self._interpreter = Interpreter(model_content=model, num_threads=1)
        self._inputs = [details["index"] for details in self._interpreter.get_input_details()]
        self._outputs = [details["index"] for details in self._interpreter.get_output_details()]

    def invoke(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        interpreter = self._interpreter
        for index, array in zip(self._inputs, inputs, strict=True):
            interpreter.resize_tensor_input(index, array.shape)
        interpreter.allocate_tensors()
        for index, array in zip(self._inputs, inputs, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()  # Releases the GIL.
        return [interpreter.get_tensor(index) for index in self._outputs]


class InterpreterPool:
    """At most one interpreter for each core. It is thread-safe, and usable after a fork.

    Each interpreter holds a packed copy of the weights, so one is created only when all existing
    ones are busy.

    Args:
        model: The contents of a LiteRT file.
    """

    def __init__(self, model: bytes) -> None:
        self._model = model
        self._queues_by_pid: dict[int, queue.LifoQueue[_Session | None]] = {}

    def invoke(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Returns the model's outputs. Blocks while every interpreter is busy."""
        idle_sessions = self._get_idle_sessions()
        session = idle_sessions.get()
        try:
            session = session or _Session(self._model)
            return session.invoke(inputs)
        finally:
            idle_sessions.put(session)

    def _get_idle_sessions(self) -> queue.LifoQueue[_Session | None]:
        """A forked child needs its own queue: the parent's other threads never return sessions."""
        pid = os.getpid()
        if pid not in self._queues_by_pid:
            sessions: queue.LifoQueue[_Session | None] = queue.LifoQueue()
            for _ in range(count_cores()):
                sessions.put(None)  # A slot whose session has not been created yet.
            self._queues_by_pid.setdefault(pid, sessions)
        return self._queues_by_pid[pid]


def initialize_runtime() -> None:
    """Runs a trivial model.

    LiteRT writes one notice to stderr when a process first runs a model, and has no setting to
    prevent that. A program that filters stderr can call this to choose the moment.
    """
    graph = GraphBuilder()
    model = graph.serialize([graph.add_unary("TANH", graph.add_input(1))])
    _Session(model).invoke([np.zeros((1, 1), np.float32)])
