import csv
import datetime
import gzip
import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from qa_models.tables import FORMATS, read_table, write_table

TEXTS = ['He said "no",\nthen left', "Zoë\t北京", "a\x0bb _x0041_", "007", '"Quoted" first']


def values(path, column="text", **options):
    return [row for _, row in read_table(path, column, **options)]


@pytest.mark.parametrize("suffix", [*FORMATS, ".csv.gz", ".jsonl.gz"])
def test_each_format_gives_back_what_was_written(suffix, tmp_path):
    rows = [{"id": str(number), "text": text} for number, text in enumerate(TEXTS)]
    write_table(tmp_path / f"a{suffix}", {"id": str, "text": str}, rows)
    assert values(tmp_path / f"a{suffix}") == rows
    assert [path.name for path in tmp_path.iterdir()] == [f"a{suffix}"]


def test_a_formula_stays_text_and_a_signed_number_stays_readable(tmp_path):
    formulas = ["=1+1", "@SUM(A1)", "-2+3+cmd|' /C calc'!A0", "+1-555-0100", " =A1", "-A1", "\t=1"]
    numbers = ["-70°C", "-3.5 kg", "+44 20 7946 0958", "-$1,250.50", "-5%", "-", "-1e-05"]
    rows = [{"=text": text} for text in formulas + numbers]
    for name in ("a.csv", "a.xlsx"):
        write_table(tmp_path / name, {"=text": str}, rows)
    with open(tmp_path / "a.csv", encoding="utf-8-sig", newline="") as file:
        cells = [cell for [cell] in csv.reader(file)]
    assert cells == [f"'{text}" for text in ["=text", *formulas]] + numbers
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbf")  # For Excel's "°".
    column = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]
    assert [(c.value, c.data_type) for c in column[1:]] == [(t, "s") for t in formulas + numbers]


def test_a_table_that_cannot_be_written_leaves_the_old_one(tmp_path):
    (tmp_path / "a.xlsx").write_text("old")
    with pytest.raises(ValueError, match="a.xlsx: row 3 has a text too long"):
        write_table(tmp_path / "a.xlsx", {"text": str}, [{"text": "a"}, {"text": "a" * 40_000}])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_values_keep_their_types(tmp_path):
    row = {"text": "a", "when": datetime.datetime(2026, 4, 14), "count": 3, "more": {"a": [1]}}
    write_table(tmp_path / "a.parquet", {name: type(v) for name, v in row.items()}, [row])
    write_table(tmp_path / "a.xlsx", row, [row])
    for name in ("a.parquet", "a.xlsx"):
        assert values(tmp_path / name) == [row | {"more": '{"a": [1]}'}]
    assert pyarrow.parquet.read_schema(tmp_path / "a.parquet").field("count").type == "int64"


@pytest.mark.parametrize(
    "content",
    [
        b"id,text\r\n1,Zo\xc3\xab\r\n,\r\n2,b\r\n\r\n\r\n",
        "Export of May\nid;Text \n1;Zoë\n;\n2;b".encode("utf-8-sig"),
        "id\ttext\r1\tZoë\r\t\r2\tb\r".encode("utf-16"),
        gzip.compress("id|text\n1|Zoë\n\n2|b\n".encode()),
    ],
)
def test_a_csv_as_people_save_it(content, tmp_path):
    (tmp_path / "file").write_bytes(content)
    wanted = [{"id": "1", "text": "Zoë"}, {"id": "", "text": ""}, {"id": "2", "text": "b"}]
    assert values(tmp_path / "file") == wanted


def test_columns_of_one_name_are_both_kept(tmp_path):
    (tmp_path / "a.csv").write_text("day,text,day\n1,a,2\n")
    assert values(tmp_path / "a.csv") == [{"day": "1", "text": "a", "day#2": "2"}]


def test_a_long_cell_changes_no_setting_of_the_host(tmp_path):
    (tmp_path / "a.csv").write_text("text\n" + "a" * 200_000)
    assert len(values(tmp_path / "a.csv")[0]["text"]) == 200_000
    assert csv.field_size_limit() == 131_072


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text\na\nZoë\n".encode("cp1252"), "line 3: this is not utf-8.*--encoding"),
        (b"id,body\n1,a\n", "no column 'text'.*id,body"),
        (b'id,text\n1,"a\n2,b\n', "row 2: a cell that starts with a quote"),
        (b"id,text\n1,a, b\n", "row 2: 3 cells under 2"),
        (json.dumps([{"text": "a"}, 3]).encode(), "item 2: expected an object"),
        (b"", "is empty"),
    ],
)
def test_a_fault_is_named_with_its_row(content, message, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        values(tmp_path / "file")
