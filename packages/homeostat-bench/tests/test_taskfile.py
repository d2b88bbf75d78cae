import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from homeostat_bench import TaskFileError, load_tasks
from homeostat_bench._tasks.models import task_hash
from support.bench import GIT, Shop, sh

V1 = (Path(__file__).parent / "fixtures" / "tasks-v1.yaml").read_text(encoding="utf-8")
QUESTION = "model: m\nrepo: .\nquestions:\n  - id: q\n    prompt: Why?\n    reference: Because.\n"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("tasks"))
    sh(shop.repo, "git tag first main~2; git tag 0012345 main~1; git tag 12e3456 main")
    (shop.folder / "Fixture.py").write_text("pass\n")

    def load(text, **options):
        shop.file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_tasks(shop.file, **options)

    load.shop = shop
    return load


def problems(load, text):
    with pytest.raises(TaskFileError) as caught:
        load(text)
    return caught.value.problems


def test_version_1_opens_with_every_key(load):
    tasks = load(V1)
    question, by_tests, by_judge = tasks.tasks
    assert (tasks.repo, tasks.primary, tasks.warnings) == (load.shop.repo, "coding_solved", ())
    assert question.must_mention == ("cents",)
    assert by_tests.base == sh(load.shop.repo, "git rev-parse main~2")
    assert by_tests.grade.tests.files["tests/Test_Cart.py"].content == b"pass\n"
    assert (by_tests.grade.tests.timeout, by_tests.max_feedback) == (60, 2)
    assert (by_judge.grade.judge.mistake, by_judge.draft, by_judge.max_feedback) == ("Used print.", True, 3)


def test_the_hashes_that_stored_rows_hold_never_change(load):
    fixed = [task.model_copy(update={"base": "0" * 40}) for task in load(V1).tasks]
    assert [task_hash(task, "acceptEdits") for task in fixed] == [
        "743176edcc2bd1b7",
        "3df034c8264b3691",
        "a5da1a90e4ec12bc",
    ]


@pytest.mark.parametrize(
    "saved",
    [
        V1.encode("utf-8-sig"),
        V1.encode("utf-16"),
        b"\xfe\xff" + V1.encode("utf-16-be"),
        V1.encode("cp1252"),
        V1.replace("\n", "\r\n"),
        V1.replace("  ", "\xa0\xa0").replace("prompt: ", "prompt:\xa0").replace(" -m ", "\xa0-m\xa0"),
        f"Here are the tasks:\n\n```yaml\n{V1}```\nGood luck: have fun.\n",
        re.sub(r"(?m)^([ -]*)(\w+):", lambda key: f"{key[1]}{key[2].upper()}:", V1),
        V1.replace("acceptEdits", "ACCEPTEDITS").replace("[cents]", "cents"),
        V1.replace("timeout: 60", "timeout: 060").replace("max_feedback: 2", "max_feedback: '2'"),
        V1.replace("timeout: 60", "timeout: 6e1"),
        V1.replace("timeout: 60", "timeout: 1 min"),
        "x-shared: &shared {base: first, prompt: Overridden.}\n" + V1.replace("    base: first\n", "    <<: *shared\n"),
    ],
    ids="bom utf16 utf16be cp1252 crlf nbsp fence case value-case zero exponent unit merge".split(),  # noqa: SIM905
)
def test_the_same_tasks_saved_another_way(load, saved):
    assert load(saved).tasks == load(V1).tasks


def test_what_was_guessed_or_skipped_is_warned_of(load):
    assert ":1: Only what is inside" in load(f"```\n{V1}```").warnings[0]
    assert "Windows-1252" in load(V1.encode("cp1252")).warnings[0]
    assert (
        ":5: questions[0].prompt: YAML reads `#12 happen?`"
        in load(QUESTION.replace("?", " did #12 happen?")).warnings[0]
    )
    assert load(QUESTION.replace("?", "?  # a real comment")).warnings == ()


def test_text_stays_text(load):
    for name, commit in (("0012345", "main~1"), ("12e3456", "main")):
        assert load(V1.replace("base: first", f"base: {name}")).tasks[1].base == sh(
            load.shop.repo, f"git rev-parse {commit}"
        )
    question = load(QUESTION.replace("Because.", "no\n    must_mention: [on, 1:30, 010, null]") + "coding:\n").tasks[0]
    assert (question.reference, question.must_mention) == ("no", ("on", "1:30", "010", "null"))
    fenced = load(QUESTION.replace("Why?", "|\n      ```\n      x\n      ```")).tasks[0]
    assert fenced.prompt == "```\nx\n```\n"


@pytest.mark.parametrize(
    ("old", "new", "code", "line", "words"),
    [
        ("must_mention", "must_mentoin", "unknown-key", 11, "Did you mean `must_mention`?"),
        ("coding_solved", "solved_coding_", "unknown-value", 6, "coding_solved"),
        ("version: 1", "version: 2", "version", 1, "upgrade"),
        ("repo: shop", "repo: shop\nMODEL: other", "duplicate-key", 5, "lines 2 and 5"),
        ("id: use-the-logger", "id: prices-in-cents", "duplicate-id", 26, "line 8"),
        ("id: use-the-logger", "id: Use the Logger", "bad-id", 26, "`use-the-logger`"),
        ("timeout: 60", "timeout: 1:30", "ambiguous", 23, "`90`"),
        ("timeout: 60", "timeout: 60,5", "ambiguous", 23, "60,5"),
        ("timeout: 60", "timeout: 1.200", "ambiguous", 23, "1.200"),
        ("timeout: 60", "timeout: .nan", "not-a-number", 23, "nan"),
        ("timeout: 60", "timeout: 1e999", "out-of-range", 23, "a day"),
        ("max_feedback: 2", "max_feedback: on", "not-a-number", 25, "`on`"),
        ("max_feedback: 2", "max_feedback: -1", "out-of-range", 25, "whole"),
        ("fix: main", "fix: --all", "unknown-commit", 16, "git log"),
        ("tests/Test_Cart.py", "../x.py", "outside-checkout", 21, "../x.py"),
        ("tests/Test_Cart.py", "/x.py", "outside-checkout", 21, "/x.py"),
        ("tests/Test_Cart.py", "a/.GIT/config", "outside-checkout", 21, ".GIT"),
        ("Fixture.py", "shop", "missing-fixture", 21, "not a file"),
        ("cmd: python3", "cmd: ! python3", "tag", 22, "quotes"),
        ("Used print.", "Used print, not log", "unknown-key", 31, "comma"),
        ("Log each refund.", "[WIP]", "wrong-type", 29, "quotes"),
        ("Log each refund.", "Fix this: refunds", "syntax", 29, "quotes"),
        ("    setup", "\tsetup", "tab", 17, "spaces"),
        ("repo: shop", "repo: shop/tests", "bad-repo", 4, "top folder"),
        ("repo: shop", "repo: nowhere", "bad-repo", 4, "not a folder"),
        ("    prompt: Log each refund.\n", "", "missing", 26, "`prompt`"),
        ("coding:", "---\ncoding:", "syntax", 13, "second"),
        ("ready", "rea\0dy", "not-text", 17, "U+0000"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_a_fix(load, old, new, code, line, words):
    (problem,) = problems(load, V1.replace(old, new))
    assert (problem.code, problem.line) == (code, line)
    assert words in problem.reason + problem.fix


def test_all_problems_come_together(load):
    text = V1.replace("base: first", "base: gone").replace("Fixture", "Gone").replace("reference", "referense")
    found = [(problem.line, problem.code) for problem in problems(load, text)]
    assert found == [
        (8, "missing"),
        (10, "unknown-key"),
        (15, "unknown-commit"),
        (21, "missing-fixture"),
        (27, "unknown-commit"),
    ]


def test_flags_override_the_file(load):
    tasks = load(V1.replace("repo: shop", "repo: gone"), repo=load.shop.repo, judge_model="other")
    assert (tasks.repo, tasks.judge_model) == (load.shop.repo, "other")


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("#" * 5_000_001, "too-large"),
        ("a: " + "[" * 100_000, "too-deep"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)), "too-large"),
        (
            "a0: &a0 {x: y}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(12)),
            "too-large",
        ),
        (f"a: &a {'x' * 10**6}\nb: [{'*a, ' * 50}]", "too-large"),
        ("a: &a [*a]", "too-large"),
        ("", "not-a-task-file"),
    ],
    ids=["size", "depth", "aliases", "merges", "long-alias", "cycle", "empty"],
)
def test_limits(load, text, code):
    assert [problem.code for problem in problems(load, text)] == [code]


def test_lfs_is_refused_up_front(shop):
    shop.cart["base"] = shop.commit("echo '*.bin filter=lfs' > tests/.gitattributes")
    with pytest.raises(TaskFileError, match="LFS"):
        shop.plan()


def test_a_submodule_that_is_not_checked_out_is_refused_up_front(shop):
    link = "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),vendor"
    listed = "git config -f .gitmodules submodule.vendor.path vendor; git add .gitmodules"
    shop.cart["base"] = sh(shop.repo, f"{link}; {listed}; {GIT} commit -qm More; git rev-parse HEAD")
    with pytest.raises(TaskFileError, match="git submodule update"):
        shop.plan()


@pytest.mark.slow
@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(
            st.integers(0, len(V1)),
            st.integers(0, 12),
            st.text(max_size=3)
            | st.sampled_from([*":-[]{}&*!|>#'\"?,\n\t~", ": ", "<<: ", '"\\0"', '"\\ud800"', "```"]),
        ),
        min_size=1,
        max_size=3,
    )
)
def test_any_damage_gives_tasks_or_located_problems(load, edits):
    text = V1
    for start, length, new in edits:
        text = text[:start] + new + text[start + length :]
    try:
        tasks, found = load(text).tasks, ()
    except TaskFileError as error:
        tasks, found = (), error.problems
    assert tasks or found
    assert all(problem.line and problem.reason and problem.fix for problem in found)
