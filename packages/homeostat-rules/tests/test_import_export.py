"""Other tools' instruction files, in and out."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from homeostat_rules import Project, Rule, RulesError, apply_export, import_rules, load_rules, plan_export, write_rule

RULES = load_rules(Path(__file__).parent / "fixtures" / "rules-v1").rules
CLAUDE_MD = """\
# Shop

It sells things.

## Style

Never:

- call print in library code
- keep a price as a float,
  not even in tests

```python
# not a heading
```

## Release

1. Raise the version in one place.
2. Tag the commit and push it.

## Stack

- Flask
- SQLite

## Do not touch vendor
"""


@pytest.fixture
def project(tmp_path):
    return Project(str(tmp_path), str(tmp_path / ".homeostat/rules"))


def imported(project, name, text):
    file = Path(project.root, name)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return import_rules([file], project).written


def export(project, rules=RULES, *targets):
    apply_export(plan_export(rules, project, *targets))


def test_an_instruction_file_becomes_rules_that_can_be_read_alone(project):
    assert {rule.id: rule.text for rule in imported(project, "CLAUDE.md", CLAUDE_MD)} == {
        "shop": "# Shop\n\nIt sells things.",
        "call-print-in-library-code": "# Shop > Style\n\nNever:\n\n- call print in library code",
        "keep-a-price-as-a-float-not-even": (
            "# Shop > Style\n\nNever:\n\n- keep a price as a float,\n  not even in tests\n\n"
            "```python\n# not a heading\n```"
        ),
        "release": "# Shop > Release\n\n1. Raise the version in one place.\n2. Tag the commit and push it.",
        "stack": "# Shop > Stack\n\n- Flask\n- SQLite",
        "do-not-touch-vendor": "# Shop > Do not touch vendor",
    }
    assert imported(project, "AGENTS.md", CLAUDE_MD.replace("\n", "\r\n")) == ()


def test_a_rule_that_was_given_paths_is_not_imported_again(project):
    (rule,) = imported(project, "CLAUDE.md", "Never print.")
    Path(rule.file).write_text("---\npaths: src/**\n---\nNever print.\n")
    assert imported(project, "CLAUDE.md", "Never print.") == ()


def test_an_import_overwrites_nothing_and_writes_nothing_on_an_error(project):
    mine = write_rule(project.folder, Rule("shop", "Mine."))
    assert [rule.id for rule in imported(project, "a.md", "# Shop\nTheirs.")] == ["shop-2"]
    Path(project.root, "b.md").write_text("More.")
    with pytest.raises(RulesError, match=r"gone\.md"):
        import_rules([Path(project.root, "b.md"), "gone.md"], project)
    assert (Path(mine.file).read_text(), len(load_rules(project.folder).rules)) == ("Mine.\n", 2)


@pytest.mark.parametrize(
    ("name", "front", "expected"),
    [
        ("a.mdc", "globs: **/*.{ts,tsx}, src/**\nalwaysApply: false", (("**/*.{ts,tsx}", "src/**"), False, "")),
        ("a.mdc", "description: Use: C# #1\nglobs:\nalwaysApply: true", ((), True, "Use: C# #1")),
        ("a.mdc", 'globs: ["*.a", "*.b"]', (("*.a", "*.b"), False, "")),
        ("a.mdc", "globs: [*.a, *.b]", (("*.a", "*.b"), False, "")),
        ("a.mdc", "globs:\n  - *.a\n  - *.b", (("*.a", "*.b"), False, "")),
        ("a.instructions.md", "applyTo: '*.a,*.b'\ndescription: 'It''s so'", (("*.a", "*.b"), False, "It's so")),
        ("web/CLAUDE.md", "", (("web/**",), False, "")),
        (".claude/CLAUDE.md", "", ((), False, "")),
    ],
)
def test_each_tools_scope_carries_over(project, name, front, expected):
    (rule,) = imported(project, name, f"---\n{front}\n---\nText.\n")
    assert (rule.paths, rule.always, rule.description) == expected


STARTS = ["", "", "- ", "- ", "  - ", "# ", "## ", "#### Good ", "1. ", "> ", "    ", "```", "| ", "[a]: ", "<!-- "]


@pytest.mark.slow
@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.sampled_from(STARTS), st.sampled_from(["", ":", " a b c d e.", "\n", "\n\n---", "\n===\n"])))
)
def test_no_line_is_lost(tmp_path_factory, lines):
    root = tmp_path_factory.mktemp("any")
    source = "\n".join(f"{start}w{number}w{end}" for number, (start, end) in enumerate(lines))
    imported(Project(str(root), str(root / "rules")), "a.md", "---\nname: kept\n---\n" + source)
    texts = "\n".join(rule.text for rule in load_rules(root / "rules").rules)
    assert [word for word in ("kept", *(f"w{n}w" for n in range(len(lines)))) if word not in texts] == []


def test_each_tool_gets_its_own_form(project, tmp_path):
    export(project, [Rule("a", "Text.", ("*.{ts,tsx}", "src/")), Rule("draft", "Text.", draft=True)])
    files = {str(file.relative_to(tmp_path)): file.read_text() for file in tmp_path.rglob("*") if file.is_file()}
    assert "Text.\n\nApplies to `*.{ts,tsx}`, `src/`.\n" in files.pop("AGENTS.md")
    globs = "**/*.ts,**/*.tsx,**/src/**"
    assert {name: text.partition("\n\n<!--")[0] for name, text in files.items()} == {
        ".claude/rules/a.md": '---\npaths:\n  - "*.{ts,tsx}"\n  - "src/"\n---\nText.',
        ".cursor/rules/a.mdc": f'---\ndescription: "Text."\nglobs: {globs}\nalwaysApply: false\n---\nText.',
        ".github/instructions/a.instructions.md": f'---\napplyTo: "{globs}"\n---\nText.',
    }


def test_an_export_follows_the_rules_and_keeps_the_users_bytes(project, tmp_path):
    agents, mine = tmp_path / "AGENTS.md", tmp_path / ".claude/rules/mine.md"
    mine.parent.mkdir(parents=True)
    mine.write_text("Mine.")
    (tmp_path / "CLAUDE.md").write_bytes(before := b"Caf\xe9.\r\n")
    agents.symlink_to("CLAUDE.md")
    export(project)
    assert plan_export(RULES, project) == []
    agents.write_bytes(agents.read_bytes() + b"After.\r\n")
    export(project, [Rule("new", "It quotes <!-- homeostat-rules end 0 -->.")])
    export(project, [Rule("new", "New.")])
    content = agents.read_bytes()
    assert (content.startswith(before), content.endswith(b"-->\r\nAfter.\r\n"), agents.is_symlink()) == (True,) * 3
    assert (b"New." in content, b"cents" in content, b"\n" in content.replace(b"\r\n", b"")) == (True, False, False)
    assert sorted(file.name for file in mine.parent.iterdir()) == ["mine.md", "new.md"]


@pytest.mark.parametrize("name", ["AGENTS.md", ".claude/rules/cents.md", ".cursor/rules/cents.mdc"])
def test_an_edited_export_is_never_replaced(project, tmp_path, name):
    export(project)
    assert import_rules([tmp_path / name], project) == ((), 0)
    (tmp_path / name).write_text(edited := (tmp_path / name).read_text().replace("A float", "Mine. A float"))
    with pytest.raises(RulesError, match="was edited"):
        export(project)
    assert (tmp_path / name).read_text() == edited


def test_an_export_stays_in_the_repository(project, tmp_path, tmp_path_factory):
    (tmp_path / ".claude").symlink_to(tmp_path_factory.mktemp("elsewhere"))
    with pytest.raises(RulesError, match="leads out"):
        export(project)


def test_agents_md_stays_within_what_codex_reads(project, tmp_path):
    rules = [write_rule(project.folder, Rule(f"r{n}", f"# Title {n}\n\n" + "word " * 200)) for n in range(60)]
    export(project, [*rules, Rule("first", "Always so.", always=True)], ["agents"])
    text = (tmp_path / "AGENTS.md").read_text()
    assert (len(text) < 32_768, "Always so." in text, text.count("`.homeostat/rules/r")) == (True, True, 60)
    with pytest.raises(RulesError, match="Codex reads"):
        export(project, rules * 10, ["agents"])
