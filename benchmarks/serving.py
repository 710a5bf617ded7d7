"""`qa-models serve` under concurrent loopback clients, beside `answer_batch` in the same run."""

import collections
import json
import random
import statistics
import time

from absl import app, flags

import qa_models
from benchmarks.http_client import Reply, encode, send, server
from benchmarks.readers import show
from tfrecords import read_examples

DEV = flags.DEFINE_string("dev", None, "SQuAD 1.1's dev file.", required=True)
MODEL = flags.DEFINE_string("model", "compact", "A reader's name or folder.")
QUESTIONS = flags.DEFINE_integer("questions", 4000, "How many different questions to ask.", 1)
REQUESTS = flags.DEFINE_integer("requests", 50_000, "How many requests to time.", 1)
CLIENTS = flags.DEFINE_integer("clients", 32, "Each sends a request when its last is answered.", 1)
QUEUE = 64  # Small enough to overflow within the usual limit on open files.
MEMORY_SAMPLES = 10


def latencies(replies: list[Reply]) -> dict[str, float]:
    ordered = sorted(1000 * reply.seconds for reply in replies)
    if not ordered:
        return {}
    return {"median_ms": statistics.median(ordered), "p99_ms": ordered[len(ordered) * 99 // 100]}


def main(_: list[str]) -> None:
    examples = read_examples(DEV.value)
    examples = random.Random(0).sample(examples, min(QUESTIONS.value, len(examples)))
    questions, contexts = [e.question for e in examples], [e.context for e in examples]
    reader = qa_models.load(MODEL.value)
    reader.answer_batch(questions[:200], contexts[:200])
    began, cpu = time.perf_counter(), time.process_time()
    expected = reader.answer_batch(questions, contexts)
    bulk = len(examples) / (time.perf_counter() - began)
    cpu_ms = 1000 * (time.process_time() - cpu) / len(examples)
    show(interface="answer_batch", questions=len(examples), per_second=bulk, cpu_ms_each=cpu_ms)

    requests = [encode([pair]) for pair in zip(questions, contexts, strict=True)]
    with server(MODEL.value, f"--max_queue={max(QUEUE, CLIENTS.value)}") as (process, port):
        show(interface="http, 1 client", **latencies(send(port, requests, range(200), clients=1)))
        replies, megabytes, seconds = [], [], 0.0
        cpu = sum(process.cpu_times()[:2])
        for part in range(MEMORY_SAMPLES):
            first, last = (REQUESTS.value * n // MEMORY_SAMPLES for n in (part, part + 1))
            began = time.perf_counter()
            replies += send(port, requests, range(first, last), CLIENTS.value)
            seconds += time.perf_counter() - began
            megabytes.append(process.memory_info().rss >> 20)
        cpu_ms = 1000 * (sum(process.cpu_times()[:2]) - cpu) / len(replies)
        flood = send(port, requests, range(4000), clients=8 * QUEUE)
        after_flood = process.memory_info().rss >> 20

    served = [(r.row, json.loads(r.body)["predictions"][0]) for r in replies if r.status == 200]
    best = [found[0] if found else qa_models.Answer("", 0, 0, 0.0) for found in expected]
    show(
        interface=f"http, {CLIENTS.value} clients",
        requests=len(replies),
        per_second=len(replies) / seconds,
        share_of_answer_batch=len(replies) / seconds / bulk,
        cpu_ms_each=cpu_ms,
        **latencies(replies),
        errors=len(replies) - len(served),
        different_answers=sum(
            (got["answer"], got["start"]) != (best[row].text, best[row].start)
            for row, got in served
        ),
        largest_score_difference=max(abs(got["score"] - best[row].score) for row, got in served),
        megabytes_after_each_tenth=megabytes,
    )
    show(
        interface=f"http, {8 * QUEUE} clients: the refusals",
        statuses=collections.Counter(reply.status for reply in flood),
        **latencies([reply for reply in flood if reply.status == 429]),
        megabytes=after_flood,
    )


if __name__ == "__main__":
    app.run(main)
