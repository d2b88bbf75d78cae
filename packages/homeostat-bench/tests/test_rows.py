import shutil
from pathlib import Path

import pytest

from homeostat_bench import BenchError, read_rows
from homeostat_bench._core.rows import read_design

FIXTURES = Path(__file__).parent / "fixtures"
V1 = (FIXTURES / "rows-v1.jsonl").read_bytes()


def rows_of(folder, data):
    (folder / "before.jsonl").write_bytes(data)
    return read_rows(folder, "before")


def test_format_1_opens_with_and_without_the_optional_fields(tmp_path):
    question, coding = rows_of(tmp_path, V1)
    assert (question.score, question.cost_usd, question.calls, question.task_hash) == (2, 0.009, (), None)
    assert (coding.repeated_mistake, coding.tokens.cache_creation, coding.calls[1].cost_usd) == (True, 7, 0.03)
    assert read_design(tmp_path).primary is None
    shutil.copy(FIXTURES / "plan-v1.json", tmp_path / "plan.json")
    assert read_design(tmp_path).primary == "coding_solved"


@pytest.mark.slow
def test_a_file_cut_at_any_byte_gives_exactly_its_whole_rows(tmp_path):
    for size in range(len(V1) + 1):
        assert len(rows_of(tmp_path, V1[:size])) == V1[: size + 1].count(b"\n")


def test_a_file_saved_by_an_editor_reads_the_same(tmp_path):
    assert rows_of(tmp_path, b"\xef\xbb\xbf" + V1.replace(b"\n", b"\r\n\r\n")) == rows_of(tmp_path, V1)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"{oops\n" + V1, ":1: not valid JSON"),
        (V1 + V1, ":3: prices, repeat 1, is also on line 1"),
        (V1.replace(b'"score":2', b'"score":true'), ":1: score"),
        (V1.replace(b'"costUsd":0.009', b'"costUsd":NaN'), ":1: costUsd"),
        (V1.replace(b'"before"', b'"after"'), "Move it to after.jsonl"),
        (V1.replace(b'"format":1', b'"format":2'), ":2: format 2 is from a later release"),
    ],
    ids=["json", "twice", "boolean", "nan", "condition", "format"],
)
def test_damage_is_named_with_its_line(tmp_path, data, message):
    with pytest.raises(BenchError, match=message):
        rows_of(tmp_path, data)
