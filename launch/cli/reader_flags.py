"""The flags that several verbs share, for choosing a reader and steering its answers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from absl import flags

import qa_models
from qa_models.inference import cpu, limits
from qa_models.storage import metadata

if TYPE_CHECKING:
    from qa_models import Reader

MODEL_HELP = (
    f"{', '.join(metadata.NAMES)}, a run folder, an export, or a hub model's name[@revision] or "
    "folder."
)


def tune_for(models: Sequence[str], precision: str | None = None) -> None:
    """Sets this process up to answer with these readers, before anything imports TensorFlow."""
    cpu.tune_process(any(map(metadata.has_transformer, models)), precision not in (None, "float32"))


class ReaderFlags:
    """`--model`, `--rule`, `--effort` and `--precision`: the arguments of `qa_models.load`."""

    def __init__(self, values: flags.FlagValues) -> None:
        self.models = flags.DEFINE_multi_string(
            "model", ["compact"], f"{MODEL_HELP} Repeat for an ensemble.", flag_values=values
        )
        self._rule = flags.DEFINE_enum(
            "rule",
            "average",
            ["average", "confident"],
            "Whether an ensemble averages its members or follows the most confident one.",
            flag_values=values,
        )
        self._effort = flags.DEFINE_integer(
            "effort",
            None,
            "For accurate: from 1, the fastest, to 3, the most accurate. Default: 1.",
            flag_values=values,
        )
        self._precision = flags.DEFINE_string(
            "precision",
            None,
            "float32, mixed_bfloat16 or, for a transformer, int8. By default minilm runs in int8 "
            "on a CPU, another transformer in bfloat16 on a CPU that has instructions for it, "
            "accurate in int8 on other x86 CPUs, and everything else in float32.",
            flag_values=values,
        )

    def tune_tensorflow(self) -> None:
        """To be called before anything imports it."""
        tune_for(self.models.value, self._precision.value)

    def load(self) -> "Reader":
        return qa_models.load(
            self.models.value,
            rule=self._rule.value,
            effort=self._effort.value,
            precision=self._precision.value,
        )


class AnswerFlags:
    """`--min_score` and `--max_answer_words`."""

    def __init__(self, values: flags.FlagValues) -> None:
        self._min_score = flags.DEFINE_float(
            "min_score",
            0.0,
            "Give no answer that scores less, from 0 to 1.",
            lower_bound=0,
            upper_bound=1,
            flag_values=values,
        )
        self._max_answer_words = flags.DEFINE_integer(
            "max_answer_words",
            limits.DEFAULT_ANSWER_WORDS,
            "The longest answer; punctuation is not counted, and a list is given whole.",
            lower_bound=1,
            upper_bound=limits.MAX_ANSWER_WORDS,
            flag_values=values,
        )

    def options(self) -> dict[str, Any]:
        """Keyword arguments for `Reader.answer` and its kin."""
        return {
            "min_score": self._min_score.value,
            "max_answer_words": self._max_answer_words.value,
        }
