"""The tables of docs/results.md: the benchmarks behind each, and what it shows of their output."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Table(NamedTuple):
    """Cells are format strings over the fields that a benchmark prints.

    Attributes:
        commands: Each as it follows `python -m benchmarks.`.
        columns: A cell for each heading. Printed rows whose cells are equal make one line.
        across: Further cells of that line, under headings that are format strings too.
    """

    commands: Sequence[str]
    columns: Mapping[str, str]
    across: Mapping[str, str] = {}


DEV, DEV2, TRAIN = "dev-v1.1.json.gz", "dev-v2.0.json.gz", "train-v1.1.json.gz"
GERMAN, CHINESE = "xquad.de.json.gz", "xquad.zh.json.gz"
REDDIT, SLEEPQA = "squadshifts_reddit.json.gz", "sleepqa_dev.jsonl.gz"
TAT_TEXT, TAT_TABLES = "tatqa_text_dev.jsonl.gz", "tatqa_table_dev.jsonl.gz"
ADVERSARIAL = "adversarial_addonesent.json.gz"
ROBERTA = "deepset/roberta-base-squad2"

_NAMES = {
    "torch": "tinyroberta in PyTorch",
    ROBERTA: "roberta-base-squad2",
    f"torch:{ROBERTA}": "roberta-base-squad2 in PyTorch",
    DEV: "Dev",
    DEV2: "SQuAD 2.0",
    REDDIT: "Reddit",
    SLEEPQA: "SleepQA",
    TAT_TEXT: "TAT-QA text",
    TAT_TABLES: "TAT-QA tables",
    ADVERSARIAL: "Adversarial",
    GERMAN: "German",
    CHINESE: "Chinese",
    "onnx": "The baseline",
    "keywords": "BM25 alone",
    "accurate:effort=3": "accurate, `effort=3`",
    "accurate:precision=float32": "accurate, in float32",
    "python": "Python",
    "saved_model": "SavedModel",
    "saved_model_tuned": "SavedModel, tuned",
    "http": "HTTP",
    "command_line": "Command line",
    "bare_import": "`import tensorflow` alone",
    "plain_keras": "Stock Keras",
    "numbers": "Questions whose answers are numbers",
    "squad2": "SQuAD 2.0",
    "reddit": "Reddit",
    "short": "30 words",
    "usual": "A paragraph",
    "long": "An article",
}


def name_of(value: object) -> object:
    """What the page calls a printed value."""
    return _NAMES.get(str(value).partition("@")[0], value)


_READER = {"Reader": "{reader}"}
_WAYS = (
    _READER | {"Interface": "{interface}"},
    {
        "{size}": "{median_ms:,.0f} ms, {per_second:,.1f}/s, {speed_ratio:.1f}x",
        "Peak MB": "{megabytes:,}",
    },
)
HELP_DESKS = "--desk=documents --help_desk=help_desk"
_EVIDENCE = {"Evidence first": "{first}", "In the first three": "{top_three}"}

TABLES = {
    "readers": Table(
        [
            "accuracy --readers=compact,accurate,accurate:precision=float32,onnx "
            f"--input={DEV}@4,{REDDIT}@8,{SLEEPQA},"
            f"{TAT_TEXT},{TAT_TABLES},{ADVERSARIAL}@4,{DEV2}@12",
            f"accuracy --readers=accurate:effort=3 --input={DEV}@4,{DEV2}@12",
        ],
        _READER,
        {"{input}": "{f1:.1f}"},
    ),
    "confidence": Table(
        [f"confidence --readers=compact,accurate --input={DEV2}@8,{REDDIT}@16"],
        _READER | {"File": "{input}", "Calibration error": "{calibration_error:.2f}"},
        {
            "{min_score}": "{exact_match:.0f} / {right_answers_kept:.0f}% / "
            "{unanswerable_answered:.0f}%"
        },
    ),
    "from_scratch": Table(
        [f"from_scratch --train={TRAIN} --dev={DEV} --seeds=1"],
        {
            "Seed": "{seed}",
            "Seconds from start to score": "{seconds:.0f}",
            "Epochs": "{epoch:.1f}",
            "EM": "{exact_match:.1f}",
            "F1": "{f1:.1f}",
        },
    ),
    "interfaces": Table([f"answering --dev={DEV} --readers=compact,accurate --rounds=2"], *_WAYS),
    "others": Table(
        [
            f"answering --dev={DEV} --rounds=1 "
            "--readers=tinyroberta,distilbert,transformer,baseline,bidaf,bidaf_cnn,rnet,qanet"
        ],
        *_WAYS,
    ),
    "documents": Table(
        [f"documents --dev={DEV} --every=20 --parts=time"],
        {"Words": "{words:,}", "Seconds a question": "{seconds:.2f}"},
        {"Peak MB": "{peak_megabytes:,}"},
    ),
    "serving": Table(
        [f"serving --dev={DEV} --requests=20000"],
        {
            "Load": "{interface}",
            "Requests a second": "{per_second:.0f}",
            "Share of `answer_batch`'s rate": "{share_of_answer_batch:.0%}",
            "Median ms": "{median_ms:.0f}",
            "99th percentile ms": "{p99_ms:.0f}",
            "Errors": "{errors}",
            "Answers that differ": "{different_answers}",
            "MB after each tenth": "{megabytes_after_each_tenth}",
        },
    ),
    "classics": Table(
        [f"accuracy --readers=bidaf,rnet,bidaf+rnet --input={DEV}"],
        _READER | {"EM": "{exact_match:.1f}", "F1": "{f1:.1f}"},
    ),
    "memory": Table(
        [f"training_memory --input={TRAIN}"],
        {
            "Questions": "{questions:,}",
            "Teacher": "{teacher}",
            "Peak GB": "{peak_gb}",
            "Seconds to the first step": "{first_step:.0f}",
            "To resume": "{resume:.0f}",
        },
    ),
    "hub": Table(
        [
            f"accuracy --readers=tinyroberta,torch,{ROBERTA},torch:{ROBERTA} "
            f"--input={DEV}@32,{DEV2}@36"
        ],
        _READER,
        {"{input} F1": "{f1:.2f}", "{input}, questions a second": "{questions_a_second:.1f}"},
    ),
    "languages": Table(
        [f"languages --train={TRAIN} --input={GERMAN}@2,{CHINESE}@2"],
        _READER,
        {"{input}, EM / F1": "{exact_match:.1f} / {f1:.1f}"},
    ),
    "adapting": Table(
        ["extraction --films=trivia10k13train.bio --changelogs=/usr/share/doc --scored=150"],
        {"Job": "{job}", "Seconds to adapt": "{seconds:.0f}"},
        {"{reader}": "{f1:.1f} F1, {times_the_baseline:.1f}x"},
    ),
    "rows": Table(
        ["extraction --rows=100000,1000000"],
        {"Rows": "{rows:,}", "Seconds": "{seconds:.0f}", "Peak MB": "{megabytes:,}"},
    ),
    "indexing": Table(
        [f"indexing --input={TRAIN}"],
        {
            "MB of text": "{megabytes:,}",
            "Building its index": "{build_seconds:.0f} s",
            "Peak memory": "{peak_gb:.2f} GB",
            "An update of one file": "{update_seconds:.1f} s",
            "Opening": "{open_seconds:.1f} s",
            "A question": "{question_ms:.0f} ms",
        },
    ),
    "fine_tuning": Table(
        [f"fine_tuning --reddit={REDDIT} --squad2={DEV2} --general={DEV}@4"],
        {
            "Learnt from": "{file}",
            "Questions": "{questions:,}",
            "CPU seconds": "{cpu_seconds:,.0f}",
            "On held-out questions of that kind": "{own_before:.1f} to {own_after:.1f}",
            "Elsewhere": "{elsewhere_before:.1f} to {elsewhere_after:.1f}",
        },
    ),
    "queries": Table(
        [f"retrieval.evaluate {HELP_DESKS} --readers=keywords,onnx,compact --by_kind"],
        {"Queries": "{group}", "System": "{reader}"}
        | _EVIDENCE
        | {
            "A right span shown": "{right_span_shown}",
            "Shown spans that are right": "{span_precision}",
            "Best span right": "{best_span_right}",
            "Unanswerable, with a span": "{unanswerable_with_span}",
            "CPU ms": "{cpu_ms:.0f}",
        },
    ),
    "collections": Table(
        [
            "retrieval.evaluate --conditional_qa=conditionalqa_train.json.xz --every=5",
            f"retrieval.evaluate --desk_questions=documents --paragraphs={DEV}@70,{SLEEPQA}@4,"
            "xquad.de.json.gz@12,xquad.zh.json.gz@12",
        ],
        {"Collection": "{group}", "Queries": "{query_count}", "System": "{reader}"}
        | _EVIDENCE
        | {
            "Best span right": "{best_span_right}",
            "Shown spans that are right": "{span_precision}",
        },
    ),
}
