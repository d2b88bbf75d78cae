"""Historians' exports as people save them: the right numbers, or an error that names the line and a fix."""

import io
import os
import pickle
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from homeostat_sim._historian import HistoryError, Query, Record

START = datetime(2024, 1, 31, 23, 59)
CLEAN = "Timestamp,FT-101\n2024-01-31 23:59:00,1200.5\n2024-02-01 00:00:00,-3.25\n2024-02-01 00:01:30,7\n"
SECONDS, VALUES = [0, 60, 150], [1200.5, -3.25, 7]
PROPERTY = settings(
    derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@pytest.fixture
def read(tmp_path):
    def run(content, column="FT-101", time=None, **options):
        path = tmp_path / "export.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Record(path).read(Query(column, time, **options))

    return run


def series(history):
    return history.seconds.tolist(), history.values.tolist()


def timed(*times, header="Time"):
    return f"{header};FT-101\n" + "".join(f"{time};{index}\n" for index, time in enumerate(times))


def valued(*values, separator=";"):
    return f"time_s{separator}FT-101\n" + "".join(f"{index}{separator}{value}\n" for index, value in enumerate(values))


def test_a_clean_file_has_no_notes(read):
    history = read(CLEAN, time="Timestamp")
    assert (series(history), history.start, history.notes) == ((SECONDS, VALUES), START, ())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_encodings_and_line_ends(read, encoding, newline):
    text = CLEAN.replace("FT-101", "Kühler °C").replace("\n", newline)
    assert series(read(text.encode(encoding), "Kühler °C")) == (SECONDS, VALUES)


HEAD, *ROWS = CLEAN.splitlines()
LAYOUTS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "a separator line": "sep=|\n" + CLEAN.replace(",", "|"),
    "quoted and padded": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "a title": '"North" plant; flows, January\nTag,FT-101\nExported,2024-02-02 09:00\n,,\n\n' + CLEAN,
    "units and descriptions": "\n".join([HEAD, ",m3/h", "Description,Feed to reactor 1", *ROWS]),
    "a unit in the name": CLEAN.replace("FT-101", " ft-101 [m3/h]"),
    "a footer": CLEAN + "\nAverage,401.4\n3 rows exported\n",
    "a repeated header": "\n".join([HEAD, ROWS[0], "", HEAD, *ROWS[1:]]),
    "a repeated row": "\n".join([HEAD, ROWS[0], *ROWS]),
    "newest first": "\n".join([HEAD, *ROWS[::-1]]),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "an unnamed time column": CLEAN.replace("Timestamp", ""),
    "date and time apart": CLEAN.replace("Timestamp", "Date,Time").replace(" ", ","),
    "a row number first": "\n".join([f",{HEAD}", *(f"{number},{row}" for number, row in enumerate(ROWS))]),
    "a comment over two lines": "\n".join([f"{HEAD},Comment", f'{ROWS[0]},"valve\nstuck, 3"', *ROWS[1:], ""]),
    "times for each tag": "\n".join([f"Timestamp,TT-1,{HEAD}", *(f"2024-01-31 23:59:00,5,{row}" for row in ROWS)]),
    "one row for each tag": "\n".join(["Tag,Time,Value", *(f"FT-101,{row}\nTT-1,{row[:20]}9" for row in ROWS)]),
    "tags under any name": "\n".join(["Quelle,Zeit,Messung", *(f"TT-1,{row[:20]}9\nFT-101,{row}" for row in ROWS)]),
    "spaces": "# Date Time FT-101\n" + "".join(f"  {row.replace(',', '   ')} \n" for row in ROWS),
    "a cut last line": "\n".join([f"{HEAD},TT-1", *(f"{row},1" for row in ROWS), "2024-02-01 00:02:00,12"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_history(read, layout):
    history = read(LAYOUTS[layout])
    assert (series(history), history.start) == ((SECONDS, VALUES), START)


@pytest.mark.parametrize("time", ["Date", "time"])
def test_either_of_a_date_and_a_clock_column_names_both(read, time):
    assert series(read(LAYOUTS["date and time apart"], time=time)) == (SECONDS, VALUES)


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%S.%f",
        "%Y/%m/%d %H:%M:%S",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y, %I:%M:%S\u202f%p",
        "%d.%m.%Y %H:%M:%S,000",
        "%d-%b-%y %H:%M:%S",
        "%A, %B %d, %Y %I:%M:%S%p",
        "%a %b %d %H:%M:%S %Y",
        "%Y%m%dT%H%M%S",
        "%Y%m%d%H%M%S",
        "%Y-%m-%d %H:%M:%S CST",
    ],
)
def test_date_spellings(read, spelling):
    history = read(timed(*((START + timedelta(seconds=second)).strftime(spelling) for second in SECONDS)))
    assert (history.seconds.tolist(), history.start) == (SECONDS, START)


@pytest.mark.parametrize(
    ("times", "seconds", "start"),
    [
        (["31. Dez 2023 23:00", "1 janvier 2024 01:00"], 7200, datetime(2023, 12, 31, 23)),
        (["1/31/2024", "1/31/2024 0:10"], 600, datetime(2024, 1, 31)),
        (["2024-01-31 23:00", "2024-01-31 24:00"], 3600, datetime(2024, 1, 31, 23)),
        (["1/31/2024 12:00 AM", "1/31/2024 12:00 PM"], 43_200, datetime(2024, 1, 31)),
        (["2024-02-28", "2024-03-01"], 172_800, datetime(2024, 2, 28)),
        (["2024-10-27 02:30 CEST", "2024-10-27 02:30 CET"], 3600, datetime(2024, 10, 27, 2, 30)),
        (
            ["2024-10-27T02:59+02:00", "2024-10-27T02:00+0100"],
            60,
            datetime(2024, 10, 27, 2, 59, tzinfo=timezone(timedelta(hours=2))),
        ),
        (["2024-01-01T12:00:00Z", "2024-01-01 08:30:00.25 -03:30"], 0.25, datetime(2024, 1, 1, 12, tzinfo=UTC)),
        (["1704067200.1", "1704067200.3"], 0.2, datetime(2024, 1, 1, 0, 0, 0, 100_000, tzinfo=UTC)),
        (["1704067200000", "1704067201500"], 1.5, datetime(2024, 1, 1, tzinfo=UTC)),
        (["23:59:30", "25:00:00"], 3630, None),
        (["10", "12,5"], 2.5, None),
    ],
)
def test_times(read, times, seconds, start):
    history = read(timed(*times))
    assert (history.seconds.tolist(), history.start) == ([0, seconds], start)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        (timed(1, 3, header="Time (min)"), 120),
        (timed(1, 3, header="t_h"), 7200),
        (timed("[ms]", 0, 500), 0.5),
        (timed("45292,25", "45292,75", header="Time (d)"), 43_200),
    ],
)
def test_elapsed_time_is_in_the_unit_that_the_file_names(read, text, seconds):
    assert read(text).seconds.tolist() == [0, seconds]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1.234", "1,234.5"], [1.234, 1234.5]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1\u00a0234,5", "−2", "1,5E-3"], [1234.5, -2, 0.0015]),
        (["1'234.5", "+.5", "'7"], [1234.5, 0.5, 7]),
        (["\uff15\uff0e\uff12"], [5.2]),
        (["12,5 m3/h", "13 m3/h"], [12.5, 13]),
    ],
)
def test_number_spellings(read, cells, values):
    assert read(valued(*cells)).values.tolist() == values


def test_another_column_or_a_comma_separator_settles_the_decimal_mark(read):
    assert read("time_s;FT-101;TT-1\n0;1.234;20,5\n").values.tolist() == [1234]
    history = read(valued("1.234", separator=","))
    assert (history.values.tolist(), history.notes) == (
        [1.234],
        ("'1.234' (line 2) is read as 1.234; `decimal` settles it",),
    )


def test_gaps_are_left_out_and_the_columns_of_a_file_stay_aligned(read):
    history = read(valued("Bad", 1, "", "I/O Timeout", "Bad", "NaN", "#DIV/0!", "-1.#IND", "-", "-inf", 2))
    assert series(history) == ([1, 10], [1, 2])
    assert history.notes == (
        "rows without a number are left out: 9 of 11 (2 'Bad', 1 empty, 1 'I/O Timeout'), from line 2",
        "the first value comes 1 s after the file's earliest row",
    )


def test_a_number_of_bad_quality_is_a_gap(read):
    assert series(read("time_s,FT-101,Quality\n0,5,Good\n1,0,Bad_NotConnected\n2,6,Good\n")) == ([0, 2], [5, 6])


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [("Quality", "192", "0"), ("StatusCode", "0", "2150694912"), ("Good", "True", "False"), ("Validity", "1", "0")],
)
@pytest.mark.parametrize("tag", ["", "FT-101,"])
def test_qualities_that_are_not_understood_are_refused_with_a_fix_that_works(read, name, good, bad, tag):
    header = f"Tag,time_s,Value,{name}" if tag else f"time_s,FT-101,{name}"
    text = f"{header}\n{tag}0,5,{good}\n{tag}1,999,{bad}\n{tag}2,6,{good}\n"
    with pytest.raises(HistoryError, match=f"`where: {{'{name}': '{good}'}}`"):
        read(text)
    picked = read(text, where=((name, (good,)),))
    assert (series(picked), picked.notes) == (([0, 2], [5, 6]), ())


def test_a_name_that_the_encoding_garbles_is_blamed_on_the_encoding(read):
    with pytest.raises(HistoryError, match="garbled, save it as CSV, in UTF-8"):
        read("time_s,Расход\n0,1\n1,2\n".encode("cp1251"), "Расход")


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (timed(0, 1), "read as seconds"),
        (timed("08:00", "08:30"), "hours and minutes"),
        (timed("01.02.2024", "02.02.2024"), "with the day first"),
        (timed(*(f"2024-03-31 0{time}" for time in ("1:40", "1:50", "3:00", "3:10"))), "hour is missing before line 4"),
        (timed(0, 1, 2, 500, header="time_s"), "gap, 498 s before line 5"),
        ("time_s,FT-101,Pump status\n0,5,On\n1,0,Off\n", "'On', 'Off' under 'Pump status', and are all replayed"),
        (LAYOUTS["a footer"], "rows without a time are left out: 2, from line 6"),
    ],
)
def test_what_is_assumed_is_noted(read, text, note):
    (only,) = read(text).notes
    assert note in only


def test_the_fix_for_an_ambiguity_works(read):
    dates = timed("01/02/2024 08:00", "02/02/2024 08:00")
    assert read(dates, date_order="dmy").seconds[1] == 86_400
    assert read(dates, date_order="mdy").seconds[1] == 31 * 86_400
    assert read(timed("24-01-15", "24-01-16"), date_order="ymd").start == datetime(2024, 1, 15)
    assert read(CLEAN, date_order="dmy").start == START
    assert [read(valued("1.234"), decimal=mark).values[0] for mark in ".,"] == [1.234, 1234]
    assert read("Start time,End time,FT-101\n0,2,1\n1,5,1\n", time="End time").seconds[1] == 3


@pytest.mark.parametrize(
    ("content", "options", "line", "message"),
    [
        (timed("01/02/2024"), {}, 2, "`date_order: dmy` for 1 February 2024, or `date_order: mdy` for 2 January 2024"),
        (timed("24-01-15", "24-01-16"), {}, 2, "is ambiguous"),
        (timed("13/01/2024", "01/14/2024"), {}, 3, "not a date in the order dmy"),
        (timed("13/01/2024"), {"date_order": "mdy"}, 2, "correct `date_order`"),
        (timed("2024-02-28", "2024-02-30"), {}, 3, "cannot be read as a time"),
        (timed("2024-02-28 08:00", "", "2024-02-28 09:00"), {}, 3, "a value but no time"),
        (timed("59:58.5", "59:59.5"), {}, 2, "cannot be read as a time"),
        (timed(*(f"2024-10-27 02:{minute}" for minute in (40, 50, "00", 10))), {}, 4, "the hour repeats"),
        (timed(*(f"2024-10-27 0{hour}:00" for hour in (1, 2, 2, 3))), {}, 4, "the hour repeats"),
        (timed("2024-01-01 08:00Z", "2024-01-01 09:00"), {}, 3, "has a time zone"),
        (timed("2024-01-01 08:00 AAA", "2024-01-01 09:00 BBB"), {}, 2, "'AAA' is not known"),
        (timed("23:58:00", "23:59:00", "00:00:00"), {}, 4, "add dates if they pass midnight"),
        (timed("45292.25", "45292.5"), {}, 2, "seconds or a spreadsheet's date"),
        (valued(5, "1.234"), {}, 3, "could be 1.234 or 1234"),
        (valued('"1,234"', separator=","), {}, 2, "could be 1234 or 1.234"),
        (valued("1.5", "2,5"), {}, 3, "in one way"),
        (valued("1.5"), {"decimal": ","}, 2, "correct `decimal`"),
        (valued("1,5", separator=","), {}, 2, "more cells than the header"),
        (valued("5 bar", "5 kPa"), {}, 3, "mixes the units"),
        *(
            (valued(1, cell), {}, 3, "not a finite number")
            for cell in ("<0.1", "1e999", "(5)", "5-", "10²", "1_0", "l2")
        ),
        ("time_s,FT-101,Quality\n0,5,Good\n1,0,Uncertain\n", {}, 3, "`where: {'Quality': 'Good'}`"),
        ('time_s,FT-101,Note\n0,1,"a\n1,2,b\n2,3,"c"\n', {}, 2, "close the quotation mark"),
        (CLEAN, {"sheet": "Data"}, None, "not a workbook"),
        (valued("On", "Off"), {}, 2, "holds no numbers"),
        (valued(1, '"2', 3), {}, 3, "close the quotation mark"),
        (CLEAN, {"column": "FT101"}, 1, "did you mean 'FT-101'"),
        (CLEAN, {"time": "When"}, 1, "set `time` to one of 'Timestamp'"),
        (CLEAN, {"column": "Timestamp"}, 1, "is the time column"),
        (LAYOUTS["one row for each tag"], {"column": "Value"}, 1, "the values of 2 tags"),
        (LAYOUTS["one row for each tag"], {"column": "FT-102"}, 1, "no tag 'FT-102'"),
        ("Time,FT-101,FT-101\n0,1,2\n", {}, 1, "2 columns match"),
        ("Start time,End time,FT-101\n0,2,1\n", {}, 1, "several columns could hold the time"),
        ("TT-1,FT-101\n1,2\n2,3\n", {}, 1, "no column looks like a time"),
        ("T,FT-101\n20.1,2\n20.4,3\n", {}, 1, "no column looks like a time"),
        (timed("45292.25", "45294.5"), {}, 2, "seconds or a spreadsheet's date"),
        ("Date,Time,FT-101\n45292,08:00,1\n45293,09:00,2\n", {}, 1, "'Date' holds no dates"),
        (f"{HEAD}\nNo data,\n", {}, 1, "no row has a time"),
        (HEAD, {}, 1, "no rows under the header"),
        ("\n".join(ROWS), {}, None, "no header row"),
        (CLEAN, {"column": "3"}, 1, "no column '3'"),
        ("Time,1,2,4\n0,5,6,7\n", {"column": "3"}, 1, "no column '3'"),
        (CLEAN, {"where": (("Tag", ("a",)),)}, 1, "set `where` to one of 'Timestamp'"),
        (LAYOUTS["one row for each tag"], {"where": (("Tag", ("TT-2",)),)}, 1, "did you mean 'TT-1'"),
        (LAYOUTS["one row for each tag"], {"where": (("Tag", ("TT-1",)),)}, 1, "fits both"),
        ("time_s,Unit,A,B\n0,FT-101,1,2\n1,FT-101,1,2\n", {}, 1, "add `where: {'Unit': 'FT-101'}`"),
        (timed("2024-03-31 01:30", "2024-03-31 02:30"), {"time_zone": "Europe/Berlin"}, 3, "does not exist"),
        (valued(1, 2, "\0\0\0", 4), {}, 4, "a NUL character"),
        (valued(1, 2, "3\0").encode("utf-16"), {}, 4, "a NUL character"),
        (valued("5 m2", "5 m3"), {}, 2, "mixes the units"),
        (" \n", {}, None, "is empty"),
        (b"PK\x03\x04....", {}, None, "a workbook"),
        (b"\x89PNG\r\n\x00\x00\x01", {}, 2, "not a text file"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named_with_its_line(read, content, options, line, message):
    with pytest.raises(HistoryError) as error:
        read(content, **options)
    assert message in str(error.value)
    assert pickle.loads(pickle.dumps(error.value)).line == line


@pytest.mark.parametrize("label", ["Pump {}", "{}"])
@pytest.mark.parametrize("in_turns", [True, False])
def test_tags_are_never_joined_whatever_their_column_is_called(read, label, in_turns):
    rows = [(second, label.format(pump), 10 * pump + second) for pump in (1, 2) for second in range(4)]
    text = "time_s,Asset,FT-101\n" + "".join("{},{},{}\n".format(*row) for row in (sorted(rows) if in_turns else rows))
    with pytest.raises(HistoryError, match=f"where: {{'Asset': '{label.format(1)}'}}"):
        read(text)
    assert series(read(text, where=(("Asset", (label.format(2),)),))) == ([0, 1, 2, 3], [20, 21, 22, 23])


def test_labels_that_take_turns_at_different_times_are_noted(read):
    (note,) = read("time_s,Asset,FT-101\n0,A,1\n1,B,9\n2,A,1\n3,B,9\n").notes
    assert "'A', 'B' under 'Asset' are read as one signal" in note


@pytest.mark.parametrize("direction", [1, -1])
def test_of_two_rows_at_one_time_the_later_wins(read, direction):
    rows = ["0,Off,0,1", "10,Off,0,2", "10,On,1,3", "20,On,1,4", "20,Off,0,5", "30,Off,0,6"][::direction]
    history = read("\n".join(["time_s,Phase,Valve,FT-101", *rows, ""]))
    assert series(history) == ([0, 10, 20, 30], [1, 3, 5, 6])
    assert "the later is used: 2 left out" in history.notes[0]


@pytest.mark.parametrize(
    ("text", "column", "time"),
    [
        ("0,5,1.5\n1,5,2.5\n", "3", "1"),
        ("0;Good;1,5\n1;Good;2,5\n", "3", "1"),
        ("Logger 7, north\n0,3,1.5\n1,3,2.5\n", "3", "1"),
        ("  0.0e+00   1.5e+00\n  1.0e+00   2.5e+00\n", "2", "1"),
        ("2024-01-31 08:00:00,1.5\n2024-01-31 08:00:01,2.5\n", "2", None),
        ("time_s,T,T\n0,9,1.5\n1,9,2.5\n", "3", None),
        ("time_s,2,1\n0,9,1.5\n1,9,2.5\n", "1", None),  # a name comes before a position
        ("time_s,Tag,Value\n0,3,1.5\n0,4,9\n1,3,2.5\n", "3", None),  # and so does a tag
    ],
)
def test_columns_by_position(read, text, column, time):
    assert series(read(text, column, time)) == ([0, 1], [1.5, 2.5])


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("FT-101\nm3/h\n1.5\nNaN\n2.5\n", "FT-101"),
        ('FT-101\n1,5\n""\n2,5\n', "FT-101"),
        ("FT-101,TT-1\n1.5,1\n,\n2.5,1\n\n", "FT-101"),
        ("1.5\nBad\n2.5", "1"),
        ("Tag,Value\nFT-101,1.5\nTT-1,9\nFT-101,\nFT-101,2.5\n", "FT-101"),
    ],
)
def test_with_a_sample_period_a_gap_takes_its_time(read, text, column):
    assert series(read(text, column, sample_period=30)) == ([0, 60], [1.5, 2.5])


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Chicago", "Australia/Lord_Howe", "America/Havana"])
@pytest.mark.parametrize(("minutes", "direction"), [(60, 1), (25, -1)])
def test_a_year_of_local_times_comes_out_evenly_spaced(read, zone, minutes, direction):
    start = datetime(2024, 1, 1, tzinfo=UTC)
    instants = [start + timedelta(minutes=minutes * row) for row in range(366 * 24 * 60 // minutes)]
    history = read(timed(*(f"{at.astimezone(ZoneInfo(zone)):%F %R}" for at in instants[::direction])), time_zone=zone)
    uneven = np.count_nonzero(np.diff(history.seconds) != 60 * minutes)
    # Rows too far apart to go back in a repeated half hour cannot show which pass they are of.
    assert (history.start, len(history.seconds)) == (start, len(instants))
    assert uneven == 0 or (zone.endswith("Howe") and "occurs twice" in history.notes[0])


@pytest.mark.slow
@settings(PROPERTY, max_examples=40)
@given(st.integers(0, 2**32), st.integers(1, 20), st.integers(0, 24), st.sampled_from(["", "e-7", "E+12", "e-300"]))
def test_numbers_are_rounded_as_python_rounds_them(read, seed, digits, decimals, exponent):
    texts = [
        "".join(map(str, row)).zfill(decimals + 1) for row in np.random.default_rng(seed).integers(0, 10, (500, digits))
    ]
    texts = [f"{text[: len(text) - decimals]}.{text[len(text) - decimals :]}{exponent}" for text in texts]
    texts += ["9007199254740993", "4503599627370497.5", "-0.0"]  # ties, and a sign without a size
    assert list(map(repr, read(valued(*texts), decimal=".").values.tolist())) == [repr(float(text)) for text in texts]


def test_a_long_file_is_read_like_a_short_one(read):
    values = np.random.default_rng(0).normal(size=150_000).round(2) * 50
    assert read(valued(*values.tolist())).values.tolist() == values.tolist()


def test_too_many_lines_are_refused(read):
    with pytest.raises(HistoryError, match="over 3,000,000 lines"):
        read("Time,FT-101\n" + "0,1\n" * 3_000_001)


def test_only_regular_files_within_the_limit_are_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2**30)
    for name, message in {"pipe": "regular", ".": "regular", "huge": "over 200 MB", "none": "No such file"}.items():
        with pytest.raises(HistoryError, match=message):
            Record(tmp_path / name)


@pytest.mark.slow
@settings(PROPERTY, max_examples=60)
@given(
    st.lists(st.tuples(st.integers(1, 10**6), st.floats(-1e300, 1e300)), min_size=1, max_size=8),
    st.sampled_from([",.", ";.", ";,", "\t,"]),
    st.sampled_from([("%d/%m/%Y", "dmy"), ("%m-%d-%y", "mdy"), ("%y.%m.%d", "ymd"), ("%d %B %Y", None)]),
    st.sampled_from([1, -1]),
)
def test_what_is_written_is_read_back_exactly(read, samples, marks, spelling, direction):
    (separator, decimal), (pattern, order) = marks, spelling
    steps, values = zip(*samples, strict=True)
    seconds = (np.cumsum(steps) - steps[0]).tolist()
    rows = [
        f"{START + timedelta(seconds=second):{pattern} %H:%M:%S}{separator}{repr(value).replace('.', decimal)}\n"
        for second, value in zip(seconds, values, strict=True)
    ]
    history = read(
        f"Time{separator}FT-101\n" + "".join(rows[::direction]), date_order=order, decimal=decimal, missing=()
    )
    assert (series(history), history.start) == ((seconds, list(values)), START)


@pytest.mark.slow
@settings(PROPERTY, max_examples=300)
@given(
    st.sampled_from([*LAYOUTS.values(), valued(1, 2, 3)]),
    st.lists(
        st.tuples(st.integers(0, 150), st.integers(0, 4), st.text('0129:.,;-+/eTZ "\n²٣', max_size=5)), max_size=4
    ),
)
def test_a_damaged_file_gives_a_sound_history_or_an_error_with_a_fix(read, text, edits):
    for position, removed, inserted in edits:
        text = text[:position] + inserted + text[position + removed :]
    try:
        history = read(text)
    except HistoryError as error:
        sound = error.reason and error.fix
    else:
        sound = np.isfinite([history.seconds, history.values]).all() and (np.diff(history.seconds) > 0).all()
    assert sound


def test_a_column_of_tags_that_is_empty_offers_no_choice(read):
    with pytest.raises(HistoryError, match="no tag 'FT-101'") as error:
        read("Tag,time_s,Value\n,0,1\n,1,2\n")
    assert "export it again" in error.value.fix


@pytest.mark.parametrize(
    ("cell", "typed"), [(-9999, -9999), (32767, 32767), (-999.25, -999.25), ("3.402823E+38", 3.4e38), (-32768, -32768)]
)
def test_a_marker_is_refused_until_missing_says_what_it_is(read, cell, typed):
    text = valued(50.1, 50.3, cell, 50.2)
    with pytest.raises(HistoryError, match=r"line 4: .* set `missing: \[") as error:
        read(text, decimal=".")
    advised = float(error.value.fix.split("[")[1].split("]")[0])
    for marker in (typed, advised):
        assert series(read(text, decimal=".", missing=(marker,))) == ([0, 1, 3], [50.1, 50.3, 50.2])
    assert read(text, decimal=".", missing=()).values[2] == float(cell)
    assert "not listed under `missing`" in read(text, decimal=".", missing=(-1,)).notes[0]


@pytest.mark.parametrize("values", [(9997, 9998, 9999), (1013, 1012, 1011, 1005, 1004, 999), (0, 40_000, 32767, 0)])
def test_a_reading_that_happens_to_equal_a_marker_is_a_value(read, values):
    assert read(valued(*values)).values.tolist() == list(values)


def test_each_tags_own_column_of_qualities_is_the_one_that_where_means(read):
    text = "time_s,A,Quality,B,Quality\n0,2,192,5,192\n1,0,0,6,192\n2,4,192,0,0\n"
    where = (("Quality", ("192",)),)
    assert [read(text, tag, where=where).values.tolist() for tag in "AB"] == [[2, 4], [5, 6]]
    assert read(text.replace("192", "G").replace(",0,0", ",-9999,B"), "A").values.tolist() == [2, 4]


@pytest.mark.parametrize("spelling", ["03/14/2024 07:0{}:00", "07:0{}:00", "10{}"])
@pytest.mark.parametrize("time", [None, "Flow Time"])
def test_tags_with_times_of_their_own_share_one_zero(read, spelling, time):
    at, unit = spelling.format, 1 if spelling == "10{}" else 60
    text = f"Flow Time,Flow,Valve Time,Valve\n{at(2)},10,{at(0)},40\n{at(4)},12,{at(3)},50\n,,{at(6)},50\n"
    flow, valve = read(text, "Flow", time), read(text, "Valve")
    assert ((flow.seconds / unit).tolist(), (valve.seconds / unit).tolist()) == ([2, 4], [0, 3, 6])
    assert (flow.start, flow.origin) == (valve.start, valve.origin)


def test_a_date_that_never_changes_is_not_the_files_zero(read):
    rows = [f"{row},2023-05-17 00:00,7" for row in ROWS]
    assert series(read("\n".join([f"{HEAD},Calibration date,Batch", *rows]), time="Timestamp")) == (SECONDS, VALUES)


def workbook(**sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


SHEET = [["Timestamp", "FT-101"], *([START + timedelta(seconds=s), v] for s, v in zip(SECONDS, VALUES, strict=True))]


@pytest.mark.parametrize(
    "rows",
    [
        SHEET,
        [["North plant"], [], *([None, *row] for row in SHEET)],
        [[str(cell).replace(".", ",") for cell in row] for row in SHEET],
        [SHEET[0], [SHEET[1][0], "1200,5"], *SHEET[2:]],
        [["Date", "Time", "FT-101"], *([at.date(), at.time(), value] for at, value in SHEET[1:])],
        [SHEET[0], *([at - START + timedelta(hours=30), value] for at, value in SHEET[1:])],
    ],
)
def test_a_workbook_is_read_like_a_csv_file(read, rows):
    assert series(read(workbook(About=[["Tag", "Meaning"], ["FT-101", "Feed"]], Data=rows))) == (SECONDS, VALUES)


def test_a_workbook_with_several_possible_sheets_asks_which(read):
    book = workbook(January=SHEET, February=[["time_s", "FT-101"], [0, 1.234], [1, "#N/A"], [2, 1e-7]])
    with pytest.raises(HistoryError, match="set `sheet` to one of 'January', 'February'"):
        read(book)
    with pytest.raises(HistoryError, match="did you mean 'January'"):
        read(book, sheet="Janury")
    with pytest.raises(HistoryError, match="no sheet has a history of 'TT-1'"):
        read(book, "TT-1")
    assert series(read(book, sheet="february")) == ([0, 2], [1.234, 1e-7])
