"""A tour: answer, ask a folder, extract a table, fine-tune, export and query the export."""

import pathlib
import tempfile

import qa_models
from launch.cli.logs import progress_only

MANUALS = pathlib.Path(__file__).with_name("manuals.json")
DESK, ORDERS = MANUALS.with_name("desk"), MANUALS.with_name("orders.csv")
CONTEXT = (
    "The Harbour Bridge was designed by the city's own engineers and opened in 1932. "
    "It carries a railway and six lanes of traffic between the old town and the north shore. "
    "Its steel arch is repainted every ten years, because salt air makes it rust."
)
QUESTIONS = [
    "When did the bridge open?",
    "Who designed the bridge?",
    "Why is the arch repainted?",
]


def answer(reader: "qa_models.Reader") -> None:
    print(f"1. The bundled reader answers from this text.\n\n{CONTEXT}\n")
    for question in QUESTIONS:
        [best] = reader.answer(question, CONTEXT)
        print(f"   {question:<28}{best.text}  (score {best.score:.2f})")


def ask_a_folder(reader: "qa_models.Reader", folder: pathlib.Path) -> None:
    print(f"\n2. It is asked about the folder examples/{DESK.name}.\n", flush=True)
    question = "How often do I descale the kettle?"
    [best] = reader.search(question, qa_models.Index.build(DESK, folder))
    print(f"   {question}  {best.text}  ({pathlib.Path(str(best.file)).name}, {best.section})")


def extract(output: pathlib.Path) -> None:
    print(f"\n3. It extracts two fields from each row of examples/{ORDERS.name}.\n", flush=True)
    fields = {"total": "What is the total?", "city": "Which city does it go to?"}
    qa_models.extract_file(ORDERS, fields, output, column="note")
    print(output.read_text("utf-8-sig"))


def fine_tune(folder: pathlib.Path) -> "qa_models.Reader":
    print(f"\n4. It is fine-tuned on examples/{MANUALS.name}.\n", flush=True)
    return qa_models.train(MANUALS, folder, init="compact", epochs=2)


def export(reader: "qa_models.Reader", folder: pathlib.Path) -> None:
    import tensorflow as tf

    print("\n5. The result is exported, and plain TensorFlow queries the export.\n", flush=True)
    saved = tf.saved_model.load(reader.export(folder))
    outputs = saved.signatures["serving_default"](
        question=tf.constant(QUESTIONS), context=tf.constant([CONTEXT] * len(QUESTIONS))
    )
    for question, text, score in zip(QUESTIONS, outputs["answer"], outputs["score"], strict=True):
        print(f"   {question:<28}{text.numpy().decode()}  (score {float(score):.2f})")


def main() -> None:
    with progress_only(), tempfile.TemporaryDirectory() as folder:
        reader = qa_models.load()
        answer(reader)
        ask_a_folder(reader, pathlib.Path(folder, "index"))
        extract(pathlib.Path(folder, "fields.csv"))
        reader = fine_tune(pathlib.Path(folder, "run"))
        export(reader, pathlib.Path(folder, "export"))
    print("\nNext: .venv/bin/qa-models serve, then open http://127.0.0.1:8501/")


if __name__ == "__main__":
    main()
