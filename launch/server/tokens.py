"""Loads the server's bearer token. No error message contains the token."""

import os
import pathlib
import re

from qa_models.errors import InputError

TOKEN_VARIABLE = "QA_MODELS_TOKEN"

_HEADER_SAFE_TOKEN = re.compile(r"[!-~]+")


def load_token(token_file: str | None) -> str | None:
    """Returns the token in `token_file`, or else in `TOKEN_VARIABLE`, or None if neither is set.

    Surrounding whitespace is removed. An empty token is an error, so that a secret that failed to
    expand does not disable authentication.
    """
    if token_file is not None:
        source = f"--token_file={token_file}"
        token = pathlib.Path(token_file).read_text("utf-8-sig", errors="replace").strip()
    elif TOKEN_VARIABLE in os.environ:
        source = TOKEN_VARIABLE
        token = os.environ[TOKEN_VARIABLE].strip()
    else:
        return None
    if not token:
        raise InputError(f"The token in {source} is empty.")
    if not _HEADER_SAFE_TOKEN.fullmatch(token):
        raise InputError(f"The token in {source} must be printable ASCII without whitespace.")
    return token
