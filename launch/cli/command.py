"""Parses a verb's flags, runs it, and turns a user's mistake into one line and an exit status."""

import os
import sys
import textwrap
from collections.abc import Callable, Mapping, Sequence

from absl import flags

from launch.cli import logs
from qa_models.errors import InputError

FAILURE = 1
USAGE_ERROR = 2
INTERRUPTED = 130

_MAY_BE_EMPTY = ("context",)


class Command:
    """A verb.

    Args:
        verb: Its name.
        description: Its help text, whose first line is a summary.
        values: Its absl flags. Each verb has a set of its own, since several share flag names.
        run: Does the work once the flags are parsed. `InputError` and `OSError` are the
            user's to mend and lose their traceback; anything else is a bug and keeps it.
        required: Flags that must be given.
        one_of: Flags of which exactly one must be given.
        excludes: For a flag, those that would have no effect beside it.
    """

    def __init__(
        self,
        verb: str,
        description: str,
        values: flags.FlagValues,
        run: Callable[[], None],
        required: Sequence[str] = (),
        one_of: Sequence[str] = (),
        excludes: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.name = f"qa-models {verb}"
        self.description = description.strip()
        self.summary = self.description.splitlines()[0]
        self._values = values
        self._run = run
        self._required = required
        self._one_of = one_of
        self._excludes = excludes or {}
        self._verbose = flags.DEFINE_bool(
            "verbose", False, "Show tracebacks and TensorFlow's own log.", flag_values=values
        )

    def main(self, arguments: Sequence[str] | None = None) -> int:
        """Runs the verb with `arguments` (by default the process's); returns the exit status."""
        arguments = sys.argv[1:] if arguments is None else arguments
        if "--help" in arguments or "-h" in arguments:
            print(self.help())
            return 0
        try:
            self._parse(arguments)
        except flags.Error as error:
            self._complain(f"{str(error).rstrip('. ')} (see {self.name} --help)")
            return USAGE_ERROR
        try:
            with logs.progress_only(unless=self._verbose.value):
                self._run()
            sys.stdout.flush()
        except KeyboardInterrupt:
            self._complain("Interrupted.")
            return INTERRUPTED
        except BrokenPipeError:
            # The reader, such as `head`, has left. Python flushes stdout once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return FAILURE
        except (InputError, OSError) as error:
            if self._verbose.value:
                raise
            self._complain(str(error) or repr(error))
            return FAILURE
        return 0

    def help(self) -> str:
        """The description, then each flag with its default."""
        lines = [f"Usage: {self.name} [--flag=value ...]", "", self.description, ""]
        column = max(map(len, self._values)) + 6
        for name in self._values:
            flag = self._values[name]
            text = flag.help.partition(";\n")[0]  # absl adds its own words to a repeated flag's.
            if name in self._required:
                text += " Required."
            elif flag.default not in (None, "", []) and not flag.boolean:
                default = flag.default
                text += f" Default: {', '.join(default) if isinstance(default, list) else default}."
            first = f"  --{name}".ljust(column)
            lines += textwrap.wrap(text, 100, initial_indent=first, subsequent_indent=" " * column)
        return "\n".join(lines)

    def _parse(self, arguments: Sequence[str]) -> None:
        values = self._values
        values.unparse_flags()
        _, *extra = values([self.name, *arguments])
        if extra:
            raise flags.Error(
                f"Unexpected argument {extra[0]!r}: each value needs its own --flag, "
                "and quotes if it has spaces"
            )
        for name in values:
            flag = values[name]
            given = flag.value if isinstance(flag.value, list) else [flag.value]
            if flag.present > len(given):
                raise flags.Error(f"--{name} takes one value but was given several")
            # As a path "" would mean this folder, and as a host every interface.
            if flag.present and "" in given and name not in _MAY_BE_EMPTY:
                raise flags.Error(f"--{name} is empty")
        for name in self._required:
            if not values[name].present:
                raise flags.Error(f"--{name} is required")
        if self._one_of and sum(bool(values[name].present) for name in self._one_of) != 1:
            raise flags.Error(f"Give either --{' or --'.join(self._one_of)}")
        for name, others in self._excludes.items():
            for other in others:
                if values[name].present and values[other].present:
                    raise flags.Error(f"--{other} cannot go with --{name}")

    def _complain(self, message: str) -> None:
        print(f"{self.name}: {logs.plain(message).strip()}", file=sys.stderr)
