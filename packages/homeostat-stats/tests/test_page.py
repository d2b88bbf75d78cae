"""The page's grid, failures and transcripts, in a real browser."""

import pytest

from homeostat_stats import Failure, Measure, Report, compare
from homeostat_stats._tasks import grouped
from support.browser import evaluate

HOSTILE = '</pre></details><img src=x><script>document.title="run"</script> [c](d)'
TRANSCRIPT = f"""# a title

Result: solved.

## Prompt

````text
{HOSTILE}
```

## Not a step

```diff
````

## Tool: Bash

```text
command: "ls"
--- result ---
\x1b[31mcart.py\x1b[0m
```

## Change so far

```diff
--- a/cart.py
+++ b/cart.py
-old
+{HOSTILE}
```
"""
LOOK = """page => {
    const all = (selector, within = page) => [...within.querySelectorAll(selector)];
    const columns = all(".task[open] section");
    return {
        overflow: page.documentElement.scrollWidth > page.documentElement.clientWidth,
        active: all("script, img, link, [src]").length,
        tasks: all(".grid tbody th").map(cell => cell.textContent),
        colours: all(".grid tbody tr").map(row => all("td", row).map(td => getComputedStyle(td).backgroundColor)),
        targets: all(".grid a").map(a => page.querySelector(a.getAttribute("href")).previousSibling.textContent),
        tops: columns.map(column => column.querySelector(".steps").getBoundingClientRect().top),
        lefts: columns.map(column => column.getBoundingClientRect().left),
        headings: all("h4, .tool b", columns[0]).map(one => one.textContent),
        diff: all(".added, .removed", columns[0]).map(one => one.textContent),
        result: columns[0].querySelector(".tool pre:last-child").textContent,
        chart: page.querySelector("figure").textContent,
        rows: all("tr").map(row => [...row.cells].map(cell => cell.textContent)),
    };
}"""


@pytest.fixture
def report(tmp_path):
    file = tmp_path / "run.md"
    file.write_text(TRANSCRIPT)
    before, after = (
        {"easy": 0, "hard": 1, "slight": [0, 1], HOSTILE: 1},
        {"easy": 0, "hard": 1, "slight": 0, HOSTILE: 0},
    )
    mistakes = Measure("mistakes", before, after, unit="share", higher_is_better=False)
    return Report(
        compare([mistakes], primary="mistakes"),
        transcripts={task: {"before": [("unsolved", file)], "after": [("solved", file)]} for task in before},
        failures=[Failure("test", HOSTILE, task, "before") for task in ("hard", "slight")],
    )


@pytest.mark.slow
def test_the_page_shows_why(report, tmp_path):
    for seen in evaluate(report.to_html(tasks_detail=True), LOOK, tmp_path, widths=(1100, 360)):
        assert (seen["overflow"], seen["active"]) == (False, 0)
        assert seen["tasks"] == seen["targets"] == [HOSTILE, "slight", "hard", "easy"]
        (bad, good), (half, _), hard, easy = seen["colours"]
        assert (hard, easy, len({bad, half, good})) == ([bad, bad], [good, good], 3)
        assert seen["tops"][0] == seen["tops"][1]
        assert seen["lefts"][0] < seen["lefts"][1]
        assert seen["headings"] == ["Change at the first try", "Prompt", "Bash"]
        assert (seen["diff"], seen["result"]) == (["-old", f"+{HOSTILE}"], "cart.py")
        assert "cost" not in seen["chart"].lower()
        assert ["test", HOSTILE, "2", "0", "hard and slight"] in seen["rows"]


def test_without_detail_no_form_names_a_task_or_a_test(report):
    for text in (report.to_html(), report.to_table(), report.to_markdown(), str(report.to_dict())):
        assert not any(private in text for private in ("slight", "cart.py", "document.title", "run.md"))
    assert "Every arm always passes 1 of the 4 tasks. Such" in report.to_table()
    assert "Every arm always fails 1 of the 4 tasks: hard. Such" in report.to_table(tasks_detail=True)


def test_a_large_study_gives_a_page_of_bounded_size(tmp_path):
    file = tmp_path / "run.md"
    file.write_text(f"## Answer\n\n```text\n{'word ' * 5000}\n```\n\n" * 10)
    tasks = dict.fromkeys(map(str, range(300)), 1)
    transcripts = {task: {"before": [("solved", file)], "after": [("solved", tmp_path / "gone.md")]} for task in tasks}
    page = Report(compare([Measure("solved", tasks, tasks, unit="share")]), transcripts=transcripts).to_html(
        tasks_detail=True, folder=tmp_path
    )
    assert len(page) < 7_000_000
    assert page.count('href="run.md"') == 300
    assert "The transcript cannot be read" in page


def test_tests_that_fail_together_take_one_line():
    failures = [Failure("test", name, "a", "before") for name in "xyz"] + [Failure("test", "w", "b", "before")]
    assert [group.name for group in grouped(failures)] == ["w", "x and 2 more"]
