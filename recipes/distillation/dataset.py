"""An endless stream of augmented examples, tokenized for the teachers and for the students."""

import collections
import random
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer

from qa_models.query_noise import NoiseRates, add_query_noise
from recipes.data import variations
from recipes.distillation.corpus import Passage, Question

MAX_TOKENS = 384
CONSTRUCTED_RATE, HUMAN_QUESTION_RATE = 0.05, 0.13
_TERM = re.compile(r"\w{4,}")


class Example(NamedTuple):
    """The teachers read `question`, and the students `student_question`, a noisier form of it."""

    question: str
    student_question: str
    context: str
    gold_span: tuple[int, int] | None = None  # (-1, -1) means that there is no answer.


class DistillationDataset(torch.utils.data.IterableDataset):
    def __init__(
        self,
        passages: list[Passage],
        human_questions: list[Question],
        generated_questions: list[Question],
        constructed_rows: list[dict[str, Any]],
        tokenizer_paths: tuple[str, str],
        batch_tokens: int,
    ) -> None:
        self.passages, self.constructed_rows = passages, constructed_rows
        self.human_questions, self.generated_questions = human_questions, generated_questions
        self.tokenizer_paths, self.batch_tokens = tokenizer_paths, batch_tokens
        postings = collections.defaultdict(list)
        for index, passage in enumerate(passages):
            for term in set(_TERM.findall("".join(passage.sentences).lower())):
                postings[term].append(index)
        self.postings = {
            term: np.array(indices) for term, indices in postings.items() if len(indices) > 1
        }

    def _sample_lexical_negative(self, source: Question, rng: random.Random) -> Passage:
        """Returns another passage that shares rare terms with the question, like a BM25 result."""
        terms = set(_TERM.findall(source.text.lower()))
        postings = sorted((self.postings[term] for term in terms if term in self.postings), key=len)
        if not postings:
            return rng.choice(self.passages)
        candidates = postings.pop(rng.randrange(min(len(postings), 3)))
        for indices in postings[:3]:
            if len(common := np.intersect1d(candidates, indices, assume_unique=True)) > 2:
                candidates = common
        return self.passages[rng.choice(candidates[candidates != source.passage_index].tolist())]

    def _sample_context(self, source: Question, rng: random.Random) -> tuple[str, bool]:
        """Returns a context, and whether it includes the question's source sentence."""
        passage, index = self.passages[source.passage_index], source.sentence_index
        neighbor_index = source.passage_index + rng.choice([-2, -1, -1, 1, 1, 2])
        if neighbor_index not in passage.article:
            neighbor_index = rng.randrange(len(self.passages))
        sentences, neighbor = passage.sentences, self.passages[neighbor_index].sentences
        draw, has_source = rng.random(), True
        if draw < 0.18:
            sentences = sentences[max(index - rng.randint(0, 2), 0) : index + 1 + rng.randint(0, 2)]
        elif draw < 0.33:
            sentences = [s for i, s in enumerate(sentences) if i == index or rng.random() < 0.35]
        elif draw < 0.39 and len(sentences) > 1:
            sentences = sentences[max(index - 2, 0) : index] + sentences[index + 1 : index + 3]
            has_source = False
        elif draw < 0.46:
            sentences, has_source = neighbor, False
        elif draw < 0.55:
            sentences = rng.choice([sentences + neighbor, neighbor + sentences])
        elif draw < 0.67:
            passage = self._sample_lexical_negative(source, rng)
            sentences, has_source = passage.sentences, False
        if rng.random() < 0.3 and passage.title:
            sentences = [passage.title[:80].rstrip(".") + ".", *sentences]
        return " ".join(sentence.strip() for sentence in sentences), has_source

    def sample_example(self, rng: random.Random) -> Example:
        if rng.random() < CONSTRUCTED_RATE:
            row = rng.choice(self.constructed_rows)
            noisy_question = add_query_noise(row["question"], rng, NoiseRates())
            return Example(
                row["question"], noisy_question, row["context"], (row["start"], row["end"])
            )
        is_human = rng.random() < HUMAN_QUESTION_RATE
        source = rng.choice(self.human_questions if is_human else self.generated_questions)
        context, has_source = self._sample_context(source, rng)
        question = source.text if is_human else variations.reword(source.text, rng)
        if has_source and rng.random() < (0.3 if is_human else 0.13):
            question = variations.spoil(question, context, rng)
        return Example(question, add_query_noise(question, rng, NoiseRates()), context)

    def __iter__(self) -> Iterator[dict[str, np.ndarray]]:
        rng = random.Random(torch.initial_seed())
        teacher_tokenizer, student_tokenizer = map(load_tokenizer, self.tokenizer_paths)
        while True:
            examples = (self.sample_example(rng) for _ in range(self.batch_tokens // 4))
            rows = (align_tokens(e, teacher_tokenizer, student_tokenizer) for e in examples)
            batches: list[list[dict[str, np.ndarray]]] = [[]]
            for row in sorted(filter(None, rows), key=lambda row: len(row["teacher_ids"])):
                if (len(batches[-1]) + 1) * len(row["teacher_ids"]) > self.batch_tokens:
                    batches.append([])
                batches[-1].append(row)
            rng.shuffle(batches)
            yield from (collate(batch) for batch in batches if len(batch) > 1)


def load_tokenizer(path: str) -> Tokenizer:
    tokenizer = Tokenizer.from_file(path)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def encode_pair(
    tokenizer: Tokenizer, question: str, context: str
) -> tuple[np.ndarray, np.ndarray, int]:
    """Returns token ids, the context tokens' character offsets, and the first one's index."""
    encoding = tokenizer.encode(question, context)
    sequence_ids = encoding.sequence_ids
    first = sequence_ids.index(1) if 1 in sequence_ids else len(sequence_ids)
    return np.array(encoding.ids), np.array(encoding.offsets[first:-1]).reshape(-1, 2), first


def align_tokens(
    example: Example, teacher_tokenizer: Tokenizer, student_tokenizer: Tokenizer
) -> dict[str, np.ndarray] | None:
    """Tokenizes for both sides, and maps each side's context tokens to the other's by offset."""
    teacher_ids, teacher, teacher_first = encode_pair(
        teacher_tokenizer, example.question, example.context
    )
    student_ids, student, student_first = encode_pair(
        student_tokenizer, example.student_question, example.context
    )
    if not len(teacher) or not len(student) or max(len(teacher_ids), len(student_ids)) > MAX_TOKENS:
        return None

    def find_start(offsets: np.ndarray, starts: Any) -> np.ndarray:
        return np.minimum(np.searchsorted(offsets[:, 1], starts, "right"), len(offsets) - 1)

    def find_end(offsets: np.ndarray, ends: Any) -> np.ndarray:
        return np.maximum(np.searchsorted(offsets[:, 0], ends, "left") - 1, 0)

    def expand(values: np.ndarray, first: int) -> np.ndarray:
        return np.concatenate([np.zeros(first, np.int64), values, [0]])

    gold: list[Any] = [-1, -1]  # Teacher token indices; 0 means no answer, and -1 no gold label.
    if example.gold_span:
        start, end = example.gold_span
        gold = [find_start(teacher, start) + teacher_first, find_end(teacher, end) + teacher_first]
        gold = gold if start >= 0 else [0, 0]
    return {
        "teacher_ids": teacher_ids,
        "teacher_start_map": expand(
            find_start(student, teacher[:, 0]) + student_first, teacher_first
        ),
        "teacher_end_map": expand(find_end(student, teacher[:, 1]) + student_first, teacher_first),
        "student_ids": student_ids,
        "student_type_ids": (np.arange(len(student_ids)) >= student_first).astype(np.int64),
        "student_map": expand(find_start(teacher, student[:, 0]) + teacher_first, student_first),
        "gold": np.array(gold),
    }


def collate(rows: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    batch = {}
    for name in rows[0]:
        width = max(len(row[name]) for row in rows)
        width = width if name == "gold" else -(-width // 8) * 8
        padding_id = 1 if name == "teacher_ids" else 0  # RoBERTa pads with 1.
        array = np.full((len(rows), width), padding_id, np.int64)
        for target, row in zip(array, rows, strict=True):
            target[: len(row[name])] = row[name]
        batch[name] = array
    return batch
