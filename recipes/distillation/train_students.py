"""Distills RoBERTa readers into MiniLM cross-encoders, labelling each batch as it is drawn."""

import argparse
import json
import lzma
import os
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from recipes.distillation.corpus import read_corpus, read_questions
from recipes.distillation.dataset import DistillationDataset
from recipes.distillation.encoder import Encoder, compute_answer_log_odds
from recipes.distillation.evaluation import evaluate
from tfrecords import read_examples

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LEARNING_RATES = {6: 3e-4, 12: 2e-4}  # By the student's layer count.
WARMUP_STEPS, TEMPERATURES = 400, (1.0, 2.0)
TEACHER_LAYERS, STUDENT_DEPTHS = (7, 10), (2 / 3, 1.0)  # Hidden states that are matched.
CHECKPOINT_SECONDS = 200
HIDDEN_WEIGHT, RELEVANCE_WEIGHT = 2.0, 0.25


class Targets(NamedTuple):
    span_probabilities: list[Tensor]  # For each temperature, [batch, 2, student length].
    log_odds: Tensor
    hidden_states: list[Tensor]
    relevance: Tensor


@torch.no_grad()
def compute_targets(
    teachers: list[Encoder], reranker: Encoder, batch: dict[str, Tensor]
) -> Targets:
    """The teachers' outputs, moved to the students' token positions."""
    teacher_ids, gold = batch["teacher_ids"], batch["gold"]
    outputs = [teacher(teacher_ids, torch.zeros_like(teacher_ids)) for teacher in teachers]
    teacher_logits = [t.compute_span_logits(o[-1]) for t, o in zip(teachers, outputs, strict=True)]
    logits = torch.stack(teacher_logits).sum(0)
    logits, context_mask = logits.nan_to_num() / len(teachers), batch["teacher_start_map"] > 0
    log_odds = compute_answer_log_odds(logits, context_mask).mean(1)
    log_odds = torch.where(gold[:, 0] < 0, log_odds, torch.where(gold[:, 0] > 0, 6.0, -6.0))
    is_gold = torch.arange(logits.shape[-1], device=DEVICE) == gold[..., None]
    logits = torch.where(gold[..., None] > 0, 0.3 * logits + 12.0 * is_gold, logits)
    logits = logits.masked_fill(~context_mask[:, None], -1e4)
    token_map = torch.stack([batch["teacher_start_map"], batch["teacher_end_map"]], 1)
    zeros = logits.new_zeros(len(logits), 2, batch["student_ids"].shape[1])
    probabilities = [
        zeros.scatter_add(2, token_map, (logits / t).softmax(-1)) for t in TEMPERATURES
    ]

    hidden_states, rows = [], torch.arange(len(logits), device=DEVICE)[:, None]
    mask = (batch["student_map"] > 0).flatten()[None].float()
    mask = mask / mask.sum()
    for layer in TEACHER_LAYERS:  # Standardized per feature, since RoBERTa has outlier features.
        hidden = outputs[0][layer][rows, batch["student_map"]].float()
        hidden = hidden - mask @ hidden.flatten(0, 1)
        hidden_states.append(hidden * (mask @ hidden.square().flatten(0, 1) + 1e-4).rsqrt())
    relevance = reranker.compute_relevance(
        reranker(batch["student_ids"], batch["student_type_ids"])[-1]
    )
    return Targets(probabilities, log_odds, hidden_states, relevance)


class Student(nn.Module):
    def __init__(self, directory: Path) -> None:
        super().__init__()
        self.encoder = Encoder(directory, torch.bfloat16)
        width = self.encoder.config["hidden_size"]
        self.projections = nn.ParameterList(0.01 * torch.randn(768, width) for _ in TEACHER_LAYERS)

    def compute_losses(self, batch: dict[str, Tensor], targets: Targets) -> Tensor:
        """Span, answerability, hidden-state and relevance losses, each summed over the examples."""
        outputs = self.encoder(batch["student_ids"], batch["student_type_ids"])
        logits, context_mask = (
            self.encoder.compute_span_logits(outputs[-1]),
            batch["student_map"] > 0,
        )
        log_odds = compute_answer_log_odds(logits, context_mask)
        logits = logits.masked_fill(~context_mask[:, None], -1e4)
        span_weight = 0.25 + 0.75 * targets.log_odds.sigmoid()
        span_loss = answer_loss = hidden_loss = 0
        for temperature, expected in zip(TEMPERATURES, targets.span_probabilities, strict=True):
            divergence = torch.xlogy(expected, expected) - expected * (
                logits / temperature
            ).log_softmax(-1)
            span_loss += temperature * (divergence.sum(-1).mean(1) * span_weight).sum()
            probability = (targets.log_odds / temperature).sigmoid()[:, None].expand(-1, 2)
            cross_entropy = functional.binary_cross_entropy_with_logits(
                log_odds / temperature, probability, reduction="sum"
            )
            answer_loss += temperature * cross_entropy / 2
        for depth, projection, expected in zip(
            STUDENT_DEPTHS, self.projections, targets.hidden_states, strict=True
        ):
            projected = functional.linear(
                outputs[round(depth * len(outputs)) - 1], projection.bfloat16()
            )
            errors = (projected - expected).square().mean(-1) * context_mask
            hidden_loss += (errors.sum(1) / context_mask.sum(1)).sum() / len(STUDENT_DEPTHS)
        relevance = self.encoder.compute_relevance(outputs[-1])
        relevance_loss = functional.smooth_l1_loss(relevance, targets.relevance, reduction="sum")
        return torch.stack([span_loss, answer_loss, hidden_loss, relevance_loss])


def save_quantized(encoder: Encoder, path: Path) -> None:
    """Stores large matrices as int8 with a scale for each row, under NAME and NAME.scale."""
    arrays = {name: value.numpy() for name, value in encoder.get_tensors().items()}
    for name, value in list(arrays.items()):
        if value.ndim == 2 and value.size > 100_000 and "position" not in name:
            scale = np.abs(value).max(1, keepdims=True) / 127 + 1e-12
            arrays[name], arrays[f"{name}.scale"] = np.rint(value / scale).astype(np.int8), scale
    np.savez(path, **arrays)


def save_students(students: list[Student], output_directory: Path) -> None:
    for student in students:
        temporary_path = output_directory / "partial.npz"
        save_quantized(student.encoder, temporary_path)
        temporary_path.replace(output_directory / f"minilm_l{student.encoder.layer_count}.npz")


def copy_to_device(array: np.ndarray) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(DEVICE, non_blocking=True) if DEVICE == "cuda" else tensor


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("squad", "prose", "constructed", "reranker", "output_directory"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    for name in ("questions", "teachers", "students"):
        parser.add_argument(f"--{name}", type=Path, nargs="+", required=True)
    parser.add_argument(
        "--evaluate", type=Path, nargs="*", default=[], help="Scored once, at the end."
    )
    parser.add_argument("--seconds", type=float, default=1200)
    parser.add_argument("--batch_tokens", type=int, default=28_000)
    parser.add_argument("--workers", type=int, default=13)
    return parser.parse_args()


def main() -> None:
    flags = parse_flags()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    torch.backends.cuda.enable_cudnn_sdp(False)  # cuDNN builds a plan for each new shape.
    flags.output_directory.mkdir(parents=True, exist_ok=True)
    tokenizer_paths = (
        str(flags.teachers[-1] / "tokenizer.json"),
        str(flags.reranker / "tokenizer.json"),
    )
    dataset = DistillationDataset(
        *read_corpus(flags.squad, flags.prose),
        [question for path in flags.questions for question in read_questions(path)],
        [json.loads(line) for line in lzma.decompress(flags.constructed.read_bytes()).splitlines()],
        tokenizer_paths,
        flags.batch_tokens,
    )
    batches = iter(  # NumPy batches go through a pipe, and so need no shared memory.
        torch.utils.data.DataLoader(
            dataset,
            None,
            num_workers=flags.workers,
            prefetch_factor=32,
            collate_fn=dict,
            multiprocessing_context="fork",
        )
    )
    dtype = torch.float16 if DEVICE == "cuda" else torch.bfloat16
    *teachers, reranker = (
        Encoder(path, dtype).to(DEVICE, dtype) for path in (*flags.teachers, flags.reranker)
    )
    students = [Student(path).to(DEVICE) for path in flags.students]
    optimizers = [
        torch.optim.AdamW(s.parameters(), betas=(0.9, 0.98), eps=1e-6, weight_decay=0.0, fused=True)
        for s in students
    ]
    totals, example_count, logged_count = torch.zeros(len(students), 4, device=DEVICE), 0, 0
    start_time = log_time = checkpoint_time = time.monotonic()
    for step, batch in enumerate(batches, 1):
        if (progress := (time.monotonic() - start_time) / flags.seconds) >= 1:
            break
        batch = {name: copy_to_device(array) for name, array in batch.items()}
        targets = compute_targets(teachers, reranker, batch)
        example_count += len(batch["gold"])
        hidden_weight = HIDDEN_WEIGHT * min(max((0.95 - progress) / 0.4, 0.1), 1)
        for index, (student, optimizer) in enumerate(zip(students, optimizers, strict=True)):
            schedule = min(step / WARMUP_STEPS, 1, (1 - progress) / 0.8)
            optimizer.param_groups[0]["lr"] = LEARNING_RATES[student.encoder.layer_count] * schedule
            losses = student.compute_losses(batch, targets)
            loss = losses[0] + losses[1] + hidden_weight * losses[2] + RELEVANCE_WEIGHT * losses[3]
            (loss * step / example_count).backward()
            norm = nn.utils.clip_grad_norm_(student.parameters(), 2.0)
            optimizer.found_inf = (
                ~norm.isfinite()
            ).float()  # The fused kernel then skips the step.
            optimizer.step()
            optimizer.zero_grad()
            totals[index] += losses.detach()
        if time.monotonic() - log_time > flags.seconds / 20:
            means = (totals / (example_count - logged_count)).cpu().numpy().round(3).tolist()
            print(
                f"{progress:.0%}: step {step}, {example_count} examples, losses {means}", flush=True
            )
            totals, logged_count, log_time = totals * 0, example_count, time.monotonic()
        if time.monotonic() - checkpoint_time > CHECKPOINT_SECONDS:
            save_students(students, flags.output_directory)
            checkpoint_time = time.monotonic()
    del batches
    print(f"Trained on {example_count} examples.", flush=True)
    save_students(students, flags.output_directory)
    print("Saved the students.", flush=True)
    os.environ["TOKENIZERS_PARALLELISM"] = "true"
    for path in flags.evaluate:
        rows = read_examples(path)
        scores = {
            f"l{s.encoder.layer_count}": evaluate([s.encoder], tokenizer_paths[1], rows)
            for s in students
        }
        scores["tinyroberta"] = evaluate(teachers[-1:], tokenizer_paths[0], rows)
        print(path.name, scores, flush=True)


if __name__ == "__main__":
    main()
