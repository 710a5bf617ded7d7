"""Reports a missing optional dependency with the command that installs it."""

import importlib.util

from qa_models.errors import InputError


class MissingExtraError(ImportError, InputError):
    """An extra is not installed. As an `InputError`, a launcher prints it without a traceback."""


def require_extra(extra: str, *module_names: str) -> None:
    """Raises `MissingExtraError` unless all of `module_names`, which `extra` installs, exist."""
    for module_name in module_names:
        if importlib.util.find_spec(module_name) is None:
            raise MissingExtraError(
                f"The module {module_name!r} is not installed. It is in the {extra!r} extra: "
                f"run pip install '.[{extra}]' in a clone of qa-models."
            )
