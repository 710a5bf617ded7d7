"""Extracts fields on many workers with Apache Beam, from JSON Lines that have a `body`.

    python examples/extract_with_beam.py 'rows-*.jsonl' fields --runner=FnApiRunner \
        --direct_num_workers=2 --direct_running_mode=multi_processing

Other options go to Beam too, such as those of its Flink, Spark and Dataflow runners.
"""

import json
import sys

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

import qa_models

FIELDS = {"year": "When was it built?", "builder": "Who built it?"}


def add_fields(rows: list[dict], reader: qa_models.Reader) -> list[dict]:
    found = qa_models.extract([row.pop("body") for row in rows], FIELDS, reader)
    return [row | fields for row, fields in zip(rows, found, strict=True)]


def main(source: str, output: str, *options: str) -> None:
    reader = qa_models.load()  # Each worker gets it as a pickle, and loads it once.
    with beam.Pipeline(options=PipelineOptions(options)) as pipeline:
        (
            pipeline
            | beam.io.ReadFromText(source)
            | beam.Map(json.loads)
            | beam.Reshuffle()
            | beam.BatchElements(min_batch_size=256, max_batch_size=1024)
            | beam.FlatMap(add_fields, reader)
            | beam.Map(json.dumps)
            | beam.io.WriteToText(output, ".jsonl")
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
