"""Reading and writing rule files."""

import os
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from homeostat_rules import Check, Rule, RulesError, Seen, add_seen, load_rules, read_rule, write_rule

V1 = Path(__file__).parent / "fixtures" / "rules-v1"
quickly = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def load(folder, content):
    (folder / "a.md").write_bytes(content.encode() if isinstance(content, str) else content)
    return load_rules(folder)


def test_version_1_opens_whole():
    rules, drafts, problems = load_rules(V1)
    by_id = {rule.id: rule for rule in rules}
    assert (problems, [draft.id for draft in drafts]) == ((), ["no-todo"])
    assert {id: (rule.paths, rule.always, rule.check) for id, rule in by_id.items()} == {
        "cents": ((), False, None),
        "log-events": (("shop/**/*.py",), False, Check("forbid", r"\bprint\(")),
        "login": (("shop/api/**",), False, Check("require", "@login_required", "@route")),
        "messages": ((), False, Check("judge", "Does each new error message say what to do?", "raise")),
        "migrations": (("shop/models.py",), False, Check("touches", "migrations/*.sql")),
        "scripts": (("*.sh",), False, Check("run", "sh -n deploy.sh")),
        "spelling": ((), True, None),
    }
    said = "This never reaches the audit log."
    assert by_id["log-events"].seen == (
        Seen("shop/cart.py", "2026-10-01", "https://example.com/1", "print(total)", said),
    )
    assert by_id["cents"].text == "# Prices are whole cents\n\nA float loses money when it is rounded."


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: "\n\n" + text.replace("---\n", "--- \n").rstrip(),
        lambda text: text.replace("paths:", "author: another tool\npaths:"),
    ],
)
def test_a_file_as_people_save_it(tmp_path, save):
    clean = read_rule(V1 / "log-events.md")
    (rule,) = load(tmp_path, save((V1 / "log-events.md").read_text())).rules
    assert rule._replace(id=clean.id, file=clean.file, check_line=clean.check_line) == clean


@pytest.mark.parametrize(
    ("front", "line", "words"),
    [
        ("always: true\npath: a", 3, "Did you mean `paths`"),
        ("globs: a", 2, "Did you mean `paths`"),
        ("Draft: true", 2, "Did you mean `draft`"),
        ("forbid: a", 2, "under `check`"),
        ("paths: **/*.py", 2, "single quotes"),
        ("paths:\n  - !docs", 3, "single quotes"),
        ("paths:\n\t- a", 3, "not tabs"),
        ("draft:\xa0true\npaths: a", 3, "no-break"),
        ("draft: maybe", 2, "true or false"),
        ("paths: a\npaths: b", 3, "twice"),
        ("check:\n  forbid: 'print('", 3, "not a regular expression"),
        ('check: {forbid: "\\bprint"}', 2, "backspace"),
        ("check:\n  forbid: # noqa", 3, "is empty"),
        ("check: {forbid: a, require: b}", 2, "exactly one"),
        ("check: {when: a}", 2, "exactly one"),
        ("check: {forbids: a}", 2, "Did you mean `forbid`"),
        ("check:\n  forbid: [a-z]", 3, "must be text"),
        ("check: {forbid: '((a{1000}){1000}){1000}'}", 2, "too large"),
        ("paths: '" + "{a,b}" * 40 + "'", 2, "alternatives"),
        ("seen: " + "[" * 30 + "]" * 30, 2, "too deeply"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_rule_is_reported_with_its_line(tmp_path, front, line, words):
    (tmp_path / "good.md").write_text("Be brief.")
    found = load(tmp_path, f"---\n{front}\n---\nText.\n")
    (problem,) = found.problems
    assert (Path(problem.file).name, problem.line, [rule.id for rule in found.rules]) == ("a.md", line, ["good"])
    assert words in str(problem)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("---\npaths: a\nText.", "no end"),
        ("---\npaths: a\n---\n", "no text"),
        ("paths: a\ncheck:\n  forbid: x\n---\nText.", "no start"),
        ("---\ncheck: {forbid: '/var/g'}\n---\nText.", "write 'var'"),
        ("# Title\n---\ndraft: true\n---\nText.", "must come first"),
        ("Text.".encode("utf-16"), "UTF-8"),
        ("Text.".encode("utf-16-le"), "UTF-8"),
        ("Café.".encode("cp1252"), "UTF-8"),
    ],
)
def test_a_bad_file_is_reported(tmp_path, content, words):
    assert words in str(load(tmp_path, content).problems[0])


def test_a_folder_cannot_lead_elsewhere_block_or_repeat_an_id(tmp_path):
    folder = tmp_path / "rules"
    (folder / "sub").mkdir(parents=True)
    (tmp_path / "private.txt").write_text("Private.")
    (folder / "link.md").symlink_to(tmp_path / "private.txt")
    os.mkfifo(folder / "pipe.md")
    for name in ("a.md", "sub/A.md", "README.md"):
        (folder / name).write_text("Text.")
    found = load_rules(folder)
    assert [rule.id for rule in found.rules] == ["a"]
    assert [Path(problem.file).name for problem in found.problems] == ["link.md", "pipe.md", "A.md"]


@quickly
@given(st.lists(st.sampled_from([*"[]{}:,-*&!|>'\"#\n\t ", "seen", "check", "paths", "forbid", "a", ": ", "\n---\n"])))
def test_any_front_matter_gives_a_rule_or_a_problem(tmp_path_factory, pieces):
    found = load(tmp_path_factory.mktemp("any"), f"---\n{''.join(pieces)}\n---\nText.")
    assert len(found.rules) + len(found.problems) == 1


def test_a_written_rule_reads_back_and_replaces_nothing(tmp_path):
    rule = Rule("a", "---\nText.", ("*.{a,b}",), True, True, Check("forbid", r"\b'\"", "null"), (Seen(said="no"),))
    first, second = write_rule(tmp_path, rule), write_rule(tmp_path, Rule("a", "---\nOther."))
    assert first._replace(file="", check_line=None) == rule
    assert (first, second, second.id) == (read_rule(tmp_path / "a.md"), read_rule(second.file), "a-2")
    for bad in (Rule("../a", "Text."), Rule("b", "Text.", check=Check("forbid", "("))):
        with pytest.raises(RulesError):
            write_rule(tmp_path, bad)
    assert len(list(tmp_path.iterdir())) == 2


FRONTS = [
    "",
    "---\n---\n",
    "---\n# café ✓\npaths: [a]  # why\n---\n",
    "---\n# ✓✓✓\nseen: []\ncheck: {forbid: a}\n---\n",
    "---\nseen: [{said: é✓},]  # one\n---\n",
    "---\nseen:\ndraft: true\n---\n",
    "---\nseen:\n- said: é\n  code: |\n    - x\n\n# about paths\npaths: a\n---\n",
    "---\nseen:  # oldest first\n    - {said: a}  # first\n    - said: b\n---\n",
]


@quickly
@given(st.sampled_from(FRONTS), st.sampled_from(["\n", "\r\n"]), st.text(min_size=1) | st.just("x\n---\ndraft: no"))
def test_adding_to_seen_keeps_every_byte(tmp_path_factory, front, newline, said):
    file = tmp_path_factory.mktemp("seen") / "a.md"
    before = f"\ufeff{front}Text.\n".replace("\n", newline).encode()
    file.write_bytes(before)
    entry, earlier = Seen(path="a.py", said=said), read_rule(file).seen
    assert add_seen(file, entry) == add_seen(file, entry) == read_rule(file)
    assert read_rule(file).seen == (*earlier, entry)
    assert yaml.safe_load(file.read_text("utf-8-sig").split("\n---\n")[0])["seen"][-1] == {"path": "a.py", "said": said}
    remaining = iter(file.read_bytes())
    assert all(byte in remaining for byte in before)


def test_front_matter_that_cannot_take_an_entry_is_left_alone(tmp_path):
    load(tmp_path, content := "---\n{paths: a}\n---\nText.")
    with pytest.raises(RulesError, match="cannot be added"):
        add_seen(tmp_path / "a.md", Seen(said="a"))
    assert (tmp_path / "a.md").read_text() == content
