from benchmarks import page
from benchmarks.tables import TABLES, Table


def test_printed_rows_become_a_table_in_its_place():
    table = Table(["speed --all"], {"Reader": "{reader}"}, {"{size}": "{ms:.0f}", "MB": "{mb}"})
    rows = [
        {"reader": "onnx", "size": "short", "ms": 21.9, "mb": 1},
        {"note": "of another kind"},
        {"reader": "onnx", "size": "long", "ms": 57.4, "mb": 2},
    ]
    text = page.place("a\n<!-- t -->\nold\n<!-- end -->\nb", "t", page.render(table, rows, "a CPU"))
    assert text.splitlines() == [
        *["a", "<!-- t -->"],
        "| Reader | 30 words | An article | MB |",
        "| --- | --- | --- | --- |",
        "| The baseline | 22 | 57 | 2 |",
        "",
        "<sub>`python -m benchmarks.speed --all`, on a CPU.</sub>",
        *["<!-- end -->", "b"],
    ]


def test_the_page_has_each_table_from_its_present_command():
    text = page.PAGE.read_text("utf-8")
    commands = [command for table in TABLES.values() for command in table.commands]
    assert [command for command in commands if f"benchmarks.{command}`" not in text] == []
