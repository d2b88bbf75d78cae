"""Globs, diffs and checks, held to the real git and to Python's own `re`."""

import os
import random
import re
import subprocess
from contextlib import suppress
from itertools import product
from pathlib import Path

import pytest

from homeostat_rules import Check, Line, Rule, RulesError, check_change, check_working_tree, find_project, load_rules
from homeostat_rules._globs import matches
from homeostat_rules._patterns import needed_words

RULES = load_rules(Path(__file__).parent / "fixtures" / "rules-v1").rules
EVERY_LINE = Rule("all", "Text.", check=Check("forbid", "^"))


def adding(path, *lines):
    return f"--- a/{path}\n+++ b/{path}\n@@ -0,0 +1,{len(lines)} @@\n" + "".join(f"+{line}\n" for line in lines)


def applied(outcomes):
    return {id: outcome.status for id, outcome in outcomes.items() if outcome.status != "not applicable"}


@pytest.fixture
def git(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.delenv("HOMEOSTAT_RULES", raising=False)

    def run(*arguments):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True).stdout.decode()

    run("init", "-b", "main")
    return run


def test_globs_match_as_git_does(git, tmp_path):
    paths = ["a.py", "a.pyc", "src/a.py", "src/x/b.py", "src/x/y/a.ts", "lib/src/a.py", "docs", "x/docs/a.md", ".env"]
    globs = ["*.py", "/*.py", "src/*.py", "src/**", "src/**/*.py", "**/src/*", "src", "src/", "**/*", "**", "docs/**"]
    for glob in [*globs, "?.py", "[ab].*", "[!a].py", "src/**/y", "*/a.py", "*.p*c", ".*"]:
        (tmp_path / ".gitignore").write_text(glob)
        assert [path for path in paths if matches([glob], path)] == git("check-ignore", *paths).split(), glob


def test_globs_have_braces_and_exceptions_and_cannot_hang():
    assert matches(["{a,b/{c,d}}/*.{ts,tsx}"], "b/d/x.tsx")
    assert matches(["app/[id]/*.tsx"], "app/[id]/page.tsx")
    assert [matches(["*.py", "!tests/**"], path) for path in ("a.py", "tests/a.py")] == [True, False]
    assert [matches(["!tests/**"], path) for path in ("a.py", "tests/a.py")] == [True, False]
    assert not matches(["*a" * 40 + "*ab", "**/" * 40 + "c"], "a/" * 40 + "b" + "a" * 200)


@pytest.mark.parametrize(
    ("diff", "expected"),
    [
        ("", {}),
        (adding("shop/cart.py", "pprint(x)"), {"log-events": "kept"}),
        (adding("shop/cart.py", "print(x)"), {"log-events": "broken"}),
        (adding("tools/a.py", "print(x)"), {}),
        ("--- a/shop/a.py\n+++ b/shop/a.py\n@@ -1,2 +1 @@\n print(x)\n-print(y)\n", {}),
        (adding("shop/api/a.js", "@route"), {"login": "broken"}),
        (adding("shop/api/a.js", "@route", "@login_required"), {"login": "kept"}),
        (adding("shop/api/a.js", "@route") + adding("b.js", "@login_required"), {"login": "broken"}),
        (adding("shop/api/a.js", "x") + adding("b.js", "@route"), {}),
        (adding("shop/models.py", "x"), {"log-events": "kept", "migrations": "broken"}),
        (adding("shop/models.py", "x") + adding("migrations/1.sql", "x"), {"log-events": "kept", "migrations": "kept"}),
        (adding("deploy.sh", "raise"), {"scripts": "not checked", "messages": "not checked"}),
    ],
)
def test_each_kind_of_check(diff, expected):
    assert applied(check_change(RULES, diff)) == expected


def test_the_caller_decides_only_what_applies():
    asked = []

    def decide(rule):
        asked.append(rule.check.value)
        return False, "Because."

    outcomes = check_change(RULES, adding("deploy.sh", "ls"), run=decide, judge=decide)
    assert (asked, outcomes["scripts"]) == (["sh -n deploy.sh"], ("broken", (), "Because."))
    assert applied(check_change(RULES, adding("a", "raise"), judge=lambda rule: (True, ""))) == {"messages": "kept"}


@pytest.mark.parametrize(
    "pattern", [r"\s+$", r"^\s*$", r"a(?!\s)", r"(?<!\s)b", r'"{e}', r"a{2}", r"\Ab", r"a\Z", r"a[^x]*b", r"(?i)^B"]
)
def test_a_pattern_finds_what_re_finds_on_each_line(pattern):
    lines = ["x a", "", "b", 'f"{e}"', "aa ", "c"]
    found = check_change([Rule("a", "Text.", check=Check("forbid", pattern))], adding("a", *lines))["a"].lines
    assert [line.text for line in found] == [line for line in lines if re.search(pattern, line)]


@pytest.mark.slow
def test_every_match_holds_a_needed_word():
    assert needed_words(r"\bprint\(|logs?\.(info|debug)") == ("print", "log")
    pieces = [
        *"aab|*?+.()",
        "ab",
        "(a|b)",
        "[a|(]",
        "[]a]",
        r"\(",
        r"\\",
        r"\b",
        r"\x61",
        "{0,2}",
        "(?i)",
        "(?!b)",
        "(?:",
    ]
    rng, texts = random.Random(0), ["".join(letters) for n in range(4) for letters in product("abA(", repeat=n)]
    compared = 0
    for _ in range(5_000):
        pattern = "".join(rng.choices(pieces, k=rng.randint(1, 6)))
        with suppress(re.error):
            for text in filter(re.compile(pattern).search, texts):
                assert any(word in text for word in needed_words(pattern)), (pattern, text)
                compared += 1
    assert compared > 10_000


def test_a_pattern_with_a_line_break_spans_only_neighbours():
    rule = Rule("a", "Text.", check=Check("forbid", r"except:\n\s*pass"))
    diff = adding("a", "x", "except:", "  pass", "except:") + "@@ -5,0 +9 @@\n+  pass\n"
    assert check_change([rule], diff)["a"].lines == (Line("a", 2, "except:"),)


@pytest.mark.slow
def test_a_pattern_that_would_run_for_ever_is_stopped():
    slow = Rule("slow", "Text.", check=Check("forbid", "^(a|a)*$"))
    outcomes = check_change([slow, EVERY_LINE], adding("a", "a" * 60 + "!"))
    assert applied(outcomes) == {"slow": "not checked", "all": "broken"}


def test_the_working_tree_with_awkward_files_and_settings(git, tmp_path):
    (tmp_path / "old.txt").write_text("".join(f"line {n}\n" for n in range(20)))
    (tmp_path / "edited").write_text("one\n-- two\nthree")
    (tmp_path / ".gitignore").write_text("ignored\n")
    git("add", ".")
    git("commit", "-m", "First")
    for setting in ("diff.noprefix", "diff.mnemonicPrefix", "diff.suppressBlankEmpty"):
        git("config", setting, "true")
    git("config", "color.ui", "always")
    (tmp_path / "old.txt").rename(tmp_path / "new.txt")
    (tmp_path / "edited").write_text("one\n++ b/x\nthree\nfour")
    (tmp_path / 'café "a".txt').write_bytes(b"a\x0cb\r\n")
    (tmp_path / "with space").write_text("c\n")
    (tmp_path / "a b.png").write_bytes(b"\0")
    (tmp_path / "ignored").write_text("d\n")
    git("init", "another repository")
    before = git("status", "--porcelain"), git("count-objects")

    touched = [Rule(name, "Text.", check=Check("touches", name)) for name in ("old.txt", "new.txt", "a b.png")]
    outcomes = check_working_tree([EVERY_LINE, *touched], find_project(tmp_path))
    assert outcomes.pop("all").lines == (
        ('café "a".txt', 1, "a\x0cb"),
        ("edited", 2, "++ b/x"),
        ("edited", 3, "three"),
        ("edited", 4, "four"),
        ("with space", 1, "c"),
    )
    assert {outcome.status for outcome in outcomes.values()} == {"kept"}
    assert (git("status", "--porcelain"), git("count-objects")) == before


def test_a_base_takes_only_this_branch(git, tmp_path):
    def commit(name, text):
        (tmp_path / name).write_text(text)
        git("add", ".")
        git("commit", "-m", name)

    project = find_project(tmp_path)
    (tmp_path / "a").write_text("a\n")
    assert check_working_tree([EVERY_LINE], project)["all"].lines == (("a", 1, "a"),)  # before any commit
    commit("a", "a\n")
    git("branch", "topic")
    commit("a", "changed on main\n")
    git("switch", "topic")
    commit("b", "b\n")
    assert applied(check_working_tree([EVERY_LINE], project)) == {}
    assert check_working_tree([EVERY_LINE], project, "main")["all"].lines == (("b", 1, "b"),)
    with pytest.raises(RulesError, match="Name a branch"):
        check_working_tree([EVERY_LINE], project, "--octopus")


@pytest.mark.parametrize(("command", "status"), [("test -f a", "kept"), ("false", "broken"), ("./gone", "not checked")])
def test_a_run_check_goes_by_the_exit_code(git, tmp_path, command, status):
    (tmp_path / "a").write_text("a\n")
    rule = Rule("a", "Text.", check=Check("run", command))
    assert check_working_tree([rule], find_project(tmp_path))["a"].status == status
