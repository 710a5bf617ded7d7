"""Loads each collection's documents and labelled queries, and judges results against them."""

import dataclasses
import io
import json
import lzma
import pathlib
import re
import zlib
from collections.abc import Sequence

import qa_models
from qa_models import Document
from qa_models.documents.reading import parse_document
from qa_models.evaluation import metrics

QUERIES_DIRECTORY = pathlib.Path(__file__).parent / "queries"
HELP_DESKS = ("desk", "help_desk")
PASSAGE_KINDS = ("yes_no", "how_to")  # Their answer is a passage, not a span.
_MIN_F1 = 0.5


@dataclasses.dataclass(frozen=True)
class Query:
    """A labelled query.

    Attributes:
        question: What a user types.
        kind: Its style, or "unanswerable".
        half: "tune" or "test".
        evidence: Pairs of a file and a quotation from it. Any one of them answers the query.
        answers: The acceptable spans, if a span can answer it.
    """

    question: str
    kind: str
    half: str
    evidence: Sequence[tuple[str, str]] = ()
    answers: Sequence[str] = ()

    def has_evidence(self, file: str | None, text: str) -> bool:
        """Whether a passage of `file` contains a quotation, ignoring all but letters and digits."""
        return any(
            (file or "").endswith(expected_file) and _squeeze(quotation) in _squeeze(text)
            for expected_file, quotation in self.evidence
        )

    def is_correct(self, span: str) -> bool:
        """Whether a span has an F1 of at least 0.5, or contains an acceptable answer."""
        actual, *expected = (f" {' '.join(metrics.normalise(s))} " for s in (span, *self.answers))
        contains_answer = any(answer in actual for answer in expected if answer.strip())
        return bool(self.answers) and (contains_answer or metrics.f1(span, self.answers) >= _MIN_F1)


def _squeeze(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.lower())


def read_jsonl(path: pathlib.Path) -> list[dict]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def load_help_desk_queries(name: str) -> list[Query]:
    """Returns the model-labelled informal queries about one of `HELP_DESKS`."""
    return [
        Query(
            row["question"],
            row["kind"],
            row["half"],
            [(item["file"], item["text"]) for item in row["evidence"]],
            row["answers"],
        )
        for row in read_jsonl(QUERIES_DIRECTORY / f"{name}.jsonl")
    ]


def load_conditional_qa(
    directory: pathlib.Path, with_scenario: bool
) -> tuple[list[Document], list[Query]]:
    """Returns ConditionalQA's pages, and its questions that have evidence, split by page."""

    def read_json(name: str) -> list[dict]:
        return json.loads(
            lzma.decompress((directory / f"conditionalqa_{name}.json.xz").read_bytes())
        )

    def get_file(url: str) -> str:
        return url.rpartition("/")[2] + ".html"

    documents = []
    for page in read_json("documents"):
        # The pages' list items and table rows have lost their enclosing elements.
        body = "".join(page["contents"]).replace("<tr>", "<p>").replace("</tr>", "</p>")
        body = re.sub(r"(?:<li>.*?</li>)+", r"<ul>\g<0></ul>", body)
        html = f"<title>{page['title']}</title>{body}"
        documents.append(parse_document(io.BytesIO(html.encode()), get_file(page["url"])))
    queries = [
        Query(
            f"{row['scenario']} {row['question']}" if with_scenario else row["question"],
            "conditional",
            "tune" if zlib.crc32(row["url"].encode()) % 2 else "test",
            [(get_file(row["url"]), re.sub(r"<[^>]*>", "", item)) for item in row["evidences"]],
        )
        for row in read_json("train")
        if row["evidences"]
    ]
    return documents, queries


def load_paragraphs(path: pathlib.Path) -> tuple[list[Document], list[Query]]:
    """Returns a labelled file's contexts as documents, and its questions as test queries."""
    examples = qa_models.read_examples(path)
    contexts = dict.fromkeys(example.context for example in examples)
    files = {context: f"/{number}.txt" for number, context in enumerate(contexts)}
    queries = [
        Query(
            example.question,
            "question" if example.references else "unanswerable",
            "test",
            [(files[example.context], answer) for answer in example.references],
            example.references,
        )
        for example in examples
    ]
    return [Document(file, context) for context, file in files.items()], queries
