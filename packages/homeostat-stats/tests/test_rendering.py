"""The table, Markdown, JSON and the page."""

import json
import re
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from homeostat_stats import Measure, Report, compare
from homeostat_stats import _words as words
from support.browser import evaluate

HOSTILE = '<img src=x><script>document.title="run"</script> | *a* _b_ [c](d) `e` &amp; \\ {0}'
TASKS = [f"private-{number}" for number in range(12)]


def by_task(values):
    return dict(zip(TASKS, values, strict=False))


@pytest.fixture(scope="module")
def report():
    measures = [
        Measure("cost", by_task([1.0] * 12), by_task([1.5, 2.5] * 6), unit="usd", higher_is_better=False),
        Measure("solved", by_task([[0, 1]] * 12), by_task([[1, 1]] * 12), unit="share"),
        Measure("turns", by_task([5] * 12), by_task([3, 8] * 6), higher_is_better=False),
        Measure("rare", by_task([1, 1, 7]), by_task([2, 3])),
        Measure("unused", {}, {}),
    ]
    return Report(compare(measures, primary="solved"), facts={"Model": "m-1"}, warnings=["Mind this."])


@pytest.fixture(scope="module")
def hostile():
    measure = Measure(HOSTILE, {HOSTILE: 1}, {HOSTILE: 2}, unit=HOSTILE, description=HOSTILE)
    return Report(compare([measure], primary=HOSTILE), title=HOSTILE, facts={HOSTILE: HOSTILE}, warnings=[HOSTILE])


def test_the_table_gives_each_measure_in_its_unit(report):
    rows = [re.split(r"\s{2,}", line) for line in report.to_table().splitlines()]
    assert ["solved (primary)", "50%", "100%", "+50 pts", "+18.8 to +66.9 pts", "<0.001", "better"] in rows
    assert ["cost", "$1.00", "$2.00", "+$1.00 (+100%)", "+$0.682 to +$1.52", "0.0015", "worse"] in rows
    assert "| solved | before | 12 | 24 | 50% | 50% | 100 pts |" in report.to_markdown()
    assert rows[2] == ["Use `after`, if its gain is worth its price: it costs 100% more."]
    assert ["Against `before`, `after` is better on solved, but costs 100% more."] in rows


@pytest.mark.parametrize("form", [Report.to_table, Report.to_markdown, Report.to_html])
def test_every_form_has_the_context_and_names_tasks_only_on_request(report, form):
    text = " ".join(form(report).split())
    for expected in ("m-1", "Mind this.", "Some tasks have rare on one side only", "go by the verdict"):
        assert expected in text
    assert "private-" not in text
    assert "unused" not in text
    assert all(task in form(report, tasks_detail=True) for task in TASKS)


def test_json_has_every_measure_and_no_task(report):
    text = json.dumps(report.to_dict(), allow_nan=False)
    *_, solved, _, _, unused = json.loads(text)["measures"]
    assert "private-" not in text
    reach = 2.1603687 * ((5 / 14 - (6 / 14) ** 2) / 14) ** 0.5  # twelve halves, 1 and -1, and Student's t for 13
    assert solved == {
        "name": "solved",
        "unit": "share",
        "before": {"tasks": 12, "runs": 24, "mean": 0.5, "median": 0.5, "spread": 1.0},
        "after": {"tasks": 12, "runs": 24, "mean": 1.0, "median": 1.0, "spread": 0.0},
        "pairedTasks": 12,
        "delta": 0.5,
        "ci95": [0.5, 0.5],
        "higherIsBetter": True,
        "better": 12,
        "worse": 0,
        "tied": 0,
        "p": 1 / 2048,
        "pAdjusted": 1 / 2048,
        "alpha": 0.04,
        "verdict": "better",
        "plausible": pytest.approx([6 / 14 - reach, 6 / 14 + reach]),
        "percent": None,
        "plausiblePercent": None,
        "onTheseTasks": {"won": 12, "lost": 0, "p": 1 / 2048, "verdict": "better"},
        "noWorse": None,
        "withheld": False,
        "corrected": None,
    }
    assert [unused[name] for name in ("delta", "ci95", "p", "pAdjusted")] == [None] * 4


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (0.9996, "share", "+100 pts"),
        (-1 / 3, "share", "-33.3 pts"),
        (-0.0, "usd", "$0.00"),
        (-0.00042, "usd", "-$0.00042"),
        (1234.5678, "seconds", "+1,235 s"),
        (3e-9, "count", "+3.00e-09"),
        (100.0, "kg", "+100 kg"),
        (None, "share", "-"),
    ],
)
def test_a_change_keeps_its_sign_and_size(value, unit, text):
    assert words.signed(value, unit) == text


def test_p_is_never_rounded_down_to_the_level():
    assert [words.p_value(p) for p in (0.05, 0.0501, 0.03125, 1, 0.0009)] == ["0.05", "0.051", "0.032", "1", "<0.001"]


def test_an_empty_comparison_says_so():
    assert "nothing is compared" in Report(compare([])).to_table()


def test_text_stays_text_in_markdown(hostile):
    tokens = MarkdownIt("commonmark").enable("table").parse(hostile.to_markdown(tasks_detail=True))
    pieces = [child for token in tokens for child in token.children or ()]
    assert {piece.type for piece in pieces} == {"text", "strong_open", "strong_close", "code_inline"}
    assert {piece.content for piece in pieces if piece.type == "code_inline"} == {"before", "after", "e"}
    assert [piece.content for piece in pieces].count(
        HOSTILE
    ) == 5  # the title, two conditions, the task and its measure


def test_control_characters_do_not_reach_the_terminal():
    report = Report(compare([Measure("a\x1b[2J\nb", [1], [2])]), facts={"x": "\u202ey"})
    assert re.findall(r"[^ -~\n]", report.to_table()) == []
    assert "a [2J b" in report.to_table()


LOOK = """page => ({
    title: page.title,
    overflow: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    active: page.querySelectorAll("script, img, link, a, [src], [href]").length,
    cards: [...page.querySelectorAll(".measure")].map(card => {
        const box = part => card.querySelector(part)?.getBoundingClientRect();
        const zero = box(".zero").x, dot = box("circle"), bar = box(".interval");
        return {
            name: card.querySelector("h3").innerText,
            verdict: card.querySelector(".verdict").innerText,
            colour: getComputedStyle(card.querySelector("circle")).fill,
            dot: dot.x + dot.width / 2 - zero,
            bar: bar && [bar.left - zero, bar.right - zero],
        };
    }),
})"""


@pytest.mark.slow
def test_in_a_browser_intervals_are_drawn_to_scale_and_text_stays_text(report, tmp_path):
    extra = Measure(HOSTILE, {HOSTILE: 1}, {HOSTILE: 2}, unit=HOSTILE, description=HOSTILE)
    results = (*report.comparison.measures, *(replace(one, verdict="no evidence") for one in compare([extra]).measures))
    comparison = replace(report.comparison, measures=results)
    page = Report(comparison, title=HOSTILE, facts={"Model": HOSTILE}, warnings=[HOSTILE]).to_html(tasks_detail=True)
    assert not re.search(r"https?:|url\(|@import", page)
    for seen in evaluate(page, LOOK, tmp_path, widths=(1100, 360)):
        assert (seen["title"], seen["overflow"], seen["active"]) == (HOSTILE, False, 0)
        solved, cost, turns, last = seen["cards"]
        assert [(card["name"], card["verdict"]) for card in (solved, cost, turns, last)] == [
            ("solved (primary)", "Better"),
            ("cost", "Worse"),
            ("turns", "No evidence"),
            (HOSTILE, "No evidence"),
        ]
        assert len({card["colour"] for card in (solved, cost, turns)}) == 3
        for card in (cost, turns):
            result = comparison[card["name"]]
            pixels = card["dot"] / result.delta
            assert pixels < -20  # less is better, and better is to the right
            assert card["bar"] == pytest.approx(sorted(end * pixels for end in result.plausible), abs=1.5)
        assert solved["dot"] > 0


@pytest.mark.parametrize("tasks", [2, 3, 4])
def test_an_amount_has_no_interval_with_under_five_tasks(tasks):
    before = [0.1, 0.8, 0.2, 3.0][:tasks]
    cost = Measure("cost", before, [one / 2 for one in before], unit="usd", higher_is_better=False)
    comparison = compare([cost], primary="cost", margin=0.01)
    result = comparison["cost"]
    assert (result.plausible, result.plausible_percent, result.no_worse) == (None, None, False)
    assert "(-50%)." in " ".join(Report(comparison).to_table().split())
    assert "(-)" not in Report(comparison).to_html()


def test_no_interval_reads_as_saving_more_than_everything():
    before, after = [0.1, 0.8, 0.2, 3.0, 0.4], [0.01, 0.03, 0.01, 0.2, 0.02]
    result = compare([Measure("cost", before, after, unit="usd")])["cost"]
    assert -result.plausible[0] > result.before.mean
    assert words.interval(result) == words.percent_interval(result)


def test_a_margin_that_the_interval_seems_to_rule_out_is_explained():
    tied = Measure("solved", [1] * 27, [1] * 27, unit="share")
    alone, one_of_three = (
        Report(compare([tied], primary="solved", margin=0.1, alpha=alpha)).to_markdown() for alpha in (0.05, 0.05 / 3)
    )
    assert "is ruled out.\n" in alone
    assert "is not ruled out. That test allows for the number of arms" in one_of_three


def test_a_primary_measure_that_never_ran_passes_no_build():
    measures = [Measure("solved", {"a": 1}, {"b": 0}, unit="share"), Measure("turns", [1], [2])]
    comparison = compare(measures, primary="solved")
    with pytest.raises(ValueError, match="No task has the primary measure"):
        comparison.fails("worse")
    assert "Run tasks that have the primary measure" in Report(comparison).to_table()
