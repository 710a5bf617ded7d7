"""The `qa-models` command, which hands its arguments to a verb's launcher."""

import importlib
import sys
from collections.abc import Sequence

from launch.cli.command import USAGE_ERROR, Command

VERBS = (
    "answer",
    "index",
    "extract",
    "prepare",
    "train",
    "predict",
    "evaluate",
    "export",
    "report",
    "serve",
    "mcp",
)


def command_for(verb: str) -> Command:
    return importlib.import_module(f"launch.{verb}").command


def usage() -> str:
    verbs = "\n".join(f"  {verb:<10}{command_for(verb).summary}" for verb in VERBS)
    return f"Usage: qa-models VERB [--flag=value ...]\n\n{verbs}\n\nFlags: qa-models VERB --help"


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the verb that `arguments` (by default the process's) start with; returns its status."""
    verb, *rest = (sys.argv[1:] if arguments is None else arguments) or [""]
    if verb in VERBS:
        return command_for(verb).main(rest)
    if verb in ("--help", "-h", "help"):
        print(usage())
        return 0
    if not verb:
        print(usage(), file=sys.stderr)
    else:
        print(
            f"qa-models: Unknown verb {verb!r}. Choose from: {', '.join(VERBS)}.", file=sys.stderr
        )
    return USAGE_ERROR


if __name__ == "__main__":
    sys.exit(main())
