"""The names and texts that hidden tests need, and that a prompt must therefore give."""

from pathlib import Path

import pytest

from homeostat_bench._authoring.interface import needs_of
from homeostat_bench._core.arm import Fixture
from homeostat_bench._tasks.models import CodingTask, Grading, HiddenTests
from support.project import Project
from support.sandbox import needs_bubblewrap

F = "def f(x):\n    return x\n"


@pytest.mark.parametrize(
    ("path", "before", "after", "test", "expected"),
    [
        ("m.py", F, f"_LIMIT = 9\n{F}", "from m import _LIMIT", ["`_LIMIT` in m.py"]),
        ("m.py", F, f"{F}def g(a, b='x') -> int: return 5\n", "m.g(1)", ["`def g(a, b='x') -> int` in m.py"]),
        (
            "m.py",
            F,
            F.replace("(x)", "(x, strict=False)"),
            "f(1, strict=True)",
            ["the parameter `strict` of `f` in m.py"],
        ),
        ("m.py", "class A:\n    pass", "class A:\n    RED = 1", "m.A.RED", ["`RED` in m.py"]),
        (
            "m.py",
            F,
            "def f(x):\n    raise ValueError(f'{x} is out of stock.')",
            "with raises(ValueError, match=r'5 is out of stock\\.'): f(5)",
            ["the text `{x} is out of stock.`"],
        ),
        ("m.py", F, "def f(x):\n    total = x\n    return total", "total = f(1)\nassert total", []),
        ("m.py", F, f'# Mind the gap here.\n{F}    """Mind the gap here."""', "assert 'Mind the gap here'", []),
        ("m.py", F, f"from contextlib import suppress\n{F}", "from contextlib import suppress", []),
        (
            "requirements.txt",
            "six",
            "six\nfreezegun>=1\nblack",
            "import freezegun",
            ["the dependency `freezegun` in requirements.txt"],
        ),
        ("m.py", F, F.replace("(x)", "(x, y)"), "f(1, 2)", ["`def f(x, y)` in m.py"]),
        ("m.py", F, F.replace("(x)", "(x: int)"), "f(1)", []),
        ("m.go", "func F(a int) {\n}", "func F(a string) {\n}", 'F("")', ["`func F(a string)` in m.go"]),
        ("m.py", F, f"{F}def _helper(): pass\n", "f(1)", []),
        (
            "m.go",
            "type S struct {\n}",
            "type S struct {\n\tQuiet bool\n}\nfunc (s *S) Reset(all bool) error {\n}",
            "s := S{Quiet: true}\ns.Reset(true)",
            ["`Quiet` in m.go", "`func (s *S) Reset(all bool) error` in m.go"],
        ),
        (
            "m.rs",
            "",
            "pub fn take<'a>(x: &'a str) -> u8 {\n}",
            "m::take(a)",
            ["`fn take<'a>(x: &'a str) -> u8` in m.rs"],
        ),
        (
            "m.js",
            "class A {\n}",
            "class A {\n  hide(on = true) {\n    if (options.loudly) throw Error(`no such flag ${on}`)\n  }\n}",
            "assert.throws(() => new A({loudly: 1}).hide(), /no such flag/)",
            ["`hide(on = true)` in m.js", "`loudly` in m.js", "the text `no such flag ${on}`"],
        ),
    ],
)
def test_what_only_the_fix_provides(tmp_path, path, before, after, test, expected):
    project = Project(tmp_path, {path: before})
    project.commit({path: after})
    tests = HiddenTests.model_construct(
        files={f"tests/test_{path}".replace(".txt", ".py"): Fixture(Path(), test.encode())}
    )
    task = CodingTask.model_construct(base="HEAD~", fix="HEAD", grade=Grading.model_construct(tests=tests))
    assert [need.description for need in needs_of(task, project.repo)] == expected


@needs_bubblewrap
@pytest.mark.slow
def test_init_adds_them_to_the_prompt_and_check_fails_without_them(tmp_path):
    project = Project(tmp_path)
    test = "from shop.limits import _ZQ_LIMIT\ndef test_cap(): assert _ZQ_LIMIT == 9\n"
    project.commit({"shop/limits.py": "_ZQ_LIMIT = 9\n", "tests/test_cap.py": test}, "Cap at 9")
    project.draft()
    assert project.tasks[0].prompt.endswith("- `_ZQ_LIMIT` in shop/limits.py\n- the new file `shop/limits.py`")
    assert [one.code for one in project.check()] == ["tests"]
    project.edit(prompt="Cap at 9, in shop/limits.py")
    assert [(one.status, one.code, one.output) for one in project.check()] == [
        ("failed", "unfair", "- `_ZQ_LIMIT` in shop/limits.py")
    ]
