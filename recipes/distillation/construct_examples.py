"""Writes synthetic forms, tables and lists as the text that a reader sees after layout analysis.

Needs TensorFlow and WordNet.
"""

import argparse
import json
import lzma
import random
from pathlib import Path

import tensorflow as tf

from qa_models.text.layout.arrange import split_texts
from recipes.data.compose import made_up
from recipes.data.phrases import Phrases
from recipes.data.wordnet import read_wordnet
from recipes.distillation.corpus import read_corpus
from tfrecords import read_examples
from tfrecords.splits import is_held_out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("squad", "prose", "output"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--count", type=int, default=100_000)
    flags = parser.parse_args()

    texts = [p.sentences for p in read_corpus(flags.squad, flags.prose)[0][::4]]
    pairs = [
        (e.question, e.answers[0].text)
        for e in read_examples(flags.squad)
        if not is_held_out(e.title)
    ]
    phrases = Phrases(
        pairs, map("".join, texts), read_wordnet(Path("/usr/share/wordnet")), random.Random(0)
    )
    fillers = [{"text": s[0].strip(), "sentences": [(0, len(s[0].strip()))]} for s in texts]
    lines = []
    for _ in range(flags.count // 5000):
        drafts = [made_up(phrases, fillers) for _ in range(5000)]
        tokens = split_texts(tf.constant([draft.text for draft in drafts]))
        words = [word.decode() for word in tokens.distinct.numpy()]  # With leading whitespace.
        columns = (getattr(tokens, name).numpy() for name in ("ids", "starts", "ends"))
        for draft, *fields in zip(drafts, *columns, strict=True):
            answer_start, answer_end, _ = draft.answers[0] if draft.answers else (0, 0, 0)
            context, start, end = "", -1, -1
            for word_id, word_start, word_end in zip(*(f.tolist() for f in fields), strict=True):
                context += " " * (words[word_id][0].isspace() and bool(context))
                is_answer = answer_start <= word_start < word_end <= answer_end
                start = len(context) if is_answer and start < 0 else start
                context += words[word_id].lstrip()
                end = len(context) if is_answer else end
            if (start >= 0) == bool(draft.answers):
                lines.append(
                    json.dumps(dict(question=draft.question, context=context, start=start, end=end))
                )
    flags.output.write_bytes(lzma.compress("\n".join(lines).encode(), preset=3))
    print(f"{len(lines)} examples")


if __name__ == "__main__":
    main()
