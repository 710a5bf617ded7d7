"""Peak memory, and the time to the first step and to a resume, at one and ten times a file.

`qa-models train` runs on prepared records of marked copies of the file, which share no text. It is
killed once it has taken `--steps` steps, and started again. A checkpoint after each step shows how
far it is. The model is narrow, so that it reaches its second shard soon and the data's share of
the memory is at its largest. Needs Linux.
"""

import dataclasses
import os
import pathlib
import signal
import subprocess
import sys
import tempfile
import time

from absl import app, flags

from benchmarks.checkpoints import saved_step
from benchmarks.readers import show
from tfrecords import read_examples, records

INPUT = flags.DEFINE_string("input", None, "A labelled file, such as SQuAD's.", required=True)
TEACHERS = flags.DEFINE_list("teachers", ["none", "compact"], "Each is tried.")
STEPS = flags.DEFINE_integer("steps", 300, "The steps before the kill. A shard has about 250.")
SETTINGS = ("width=16", "hidden=16", "rounds=1", "checkpoint_minutes=0")


def run(data: pathlib.Path, teacher: str, folder: pathlib.Path, steps: int) -> tuple[float, float]:
    """The seconds until the first of so many more steps is saved, and the peak in GB."""
    command = [sys.executable, "-m", "launch.train", "--preset=compact", f"--train={data}"]
    command += [f"--output={folder}", *(f"--set={setting}" for setting in SETTINGS)]
    command += [f"--teacher={teacher}"] * (teacher != "none")
    start, began, seconds = saved_step(folder), time.perf_counter(), 0.0
    environment = os.environ | {"TMPDIR": str(folder.parent)}
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment) as process:
        while (taken := saved_step(folder) - start) < steps or not seconds:
            if process.poll() is not None:
                raise RuntimeError(f"{' '.join(command)} ended with status {process.returncode}.")
            seconds = seconds or bool(taken) * (time.perf_counter() - began)
            time.sleep(0.5)
        status = pathlib.Path(f"/proc/{process.pid}/status").read_text()
        process.send_signal(signal.SIGKILL)
    return round(seconds, 1), round(int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9, 2)


def main(_: list[str]) -> None:
    examples = read_examples(INPUT.value)
    for copies in (1, 10):
        with tempfile.TemporaryDirectory() as name:
            work = pathlib.Path(name)
            marked = (
                dataclasses.replace(
                    e,
                    question=f"{e.question} {n}",
                    context=f"{e.context} {n}",
                    title=f"{e.title}{n}",
                )
                for n in range(copies)
                for e in examples
            )
            count = records.write(marked, work / "records")
            for teacher in TEACHERS.value:
                arguments = work / "records", teacher, work / f"run-{teacher}"
                first, peak = run(*arguments, STEPS.value)
                resume, _ = run(*arguments, 1)
                show(
                    questions=count, teacher=teacher, peak_gb=peak, first_step=first, resume=resume
                )


if __name__ == "__main__":
    app.run(main)
