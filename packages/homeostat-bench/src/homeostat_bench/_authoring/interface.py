"""The names and exact texts that hidden tests need, and that only the fix provides. Nobody could guess those.

It reads tokens and not syntax, so that one method serves every language. A name counts if the fix brings it into a
file and the new lines of the tests use it. A text counts if a string that the fix adds and a string of the tests
share a stretch that the base does not have.
"""

import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path, PurePosixPath

from homeostat_bench._authoring.commits import is_source
from homeostat_bench._authoring.toolchains.commands import CommitFiles
from homeostat_bench._system.git import git, names
from homeostat_bench._tasks.finding import Finding, some
from homeostat_bench._tasks.layout import RepositoryLayout
from homeostat_bench._tasks.leaks import INTERFACE_HEADING, request_of
from homeostat_bench._tasks.models import CodingTask

_QUOTED = r""""(?P<double>(?:\\.|[^"\\\n])*)"|'(?P<single>(?:\\.|[^'\\\n])*)\'"""
_PYTHON_TOKENS = re.compile(
    rf"""#.*|(?<=\n)[ \t]*r?(?P<doc>\"\"\"|''')(?s:.*?)(?P=doc)|(?P<q>\"\"\"|''')(?P<long>(?s:.*?))(?P=q)|{_QUOTED}"""
)
_C_TOKENS = re.compile(rf"//.*|/\*(?s:.*?)\*/|`(?P<long>[^`]*)`|[&<]'\w+\b(?!')|{_QUOTED}")
_CODE = re.compile(r"\.(pyi?|[cm]?[jt]sx?|go|rs|java|kt|rb|php|cs|c|cc|cpp|h|hpp|swift|vue|svelte)")
_MANIFEST = re.compile(
    r"(.*/)?(package\.json|pyproject\.toml|setup\.(py|cfg)|go\.mod|Cargo\.toml)|.*requirements.*\.txt"
)
_NAME = re.compile(r"(?<![\w$])[A-Za-z_$][\w$]*")
_PLACEHOLDER = re.compile(r"\$?\{[^{}]*\}|%(?:\(\w+\))?[-+#\d.]*[a-zA-Z]|\\[nrt]|\n")
_KEYWORD = r"(?:def|class|function\*?|func(?: \([^)]*\))?|fn|struct|enum|trait|interface|type)"
_RESERVED = {*keyword.kwlist, "const", "let", "var", "new", "func", "fn", "pub", "use", "function", "export"}
_LARGEST_FILE = 1_000_000
_LONGEST_HEADER = 300
_MOST_TEXTS = 200


@dataclass(frozen=True)
class Need:
    needed: str
    """What the prompt must hold."""
    description: str


@dataclass(frozen=True)
class _Tokens:
    code: str
    """Without comments, and with each string emptied."""
    strings: list[str]

    @classmethod
    def of(cls, path: str, text: str) -> "_Tokens":
        if not _CODE.fullmatch(PurePosixPath(path).suffix):  # data, such as a snapshot
            return cls("", text.splitlines())
        strings = []

        def take(token: re.Match[str]) -> str:
            string = token["double"] or token["single"] or token["long"]
            strings.extend([string] if string else [])
            return '""' if string else ""

        tokens = _PYTHON_TOKENS if path.endswith((".py", ".pyi", ".rb")) else _C_TOKENS
        return cls(tokens.sub(take, f"\n{text[:_LARGEST_FILE]}"), strings)

    def added_to(self, old: "_Tokens") -> "_Tokens":
        lines, strings = {line.strip() for line in old.code.splitlines()}, set(old.strings)
        code = "\n".join(line for line in self.code.splitlines() if line.strip() not in lines)
        return _Tokens(code, [string for string in self.strings if string not in strings])


def unfair(task: CodingTask, repo: Path) -> Iterator[Finding]:
    if missing := _missing(needs_of(task, repo), task.prompt):
        message = f"The hidden tests need {some([f'`{need.needed}`' for need in missing])}"
        lines = "\n".join(f"- {need.description}" for need in missing)
        yield Finding("failed", "unfair", f"{message}, which neither the base nor the prompt has. Add:", lines)


def with_interface(prompt: str, needs: list[Need]) -> str:
    """All are listed, so that the request above them can be rewritten freely."""
    lines = dict.fromkeys(f"- {need.description}" for need in needs)
    return "\n".join([request_of(prompt), "", INTERFACE_HEADING, *lines]) if needs else request_of(prompt)


def needs_of(task: CodingTask, repo: Path) -> list[Need]:
    if not (task.fix and task.grade.tests):
        return []
    base, fix, hidden = CommitFiles(repo, task.base), CommitFiles(repo, task.fix), task.grade.tests.files
    whole, new = [], []
    for path, file in hidden.items():
        if ".homeostat/" not in path and b"\0" not in file.content:
            whole.append(_Tokens.of(path, file.content.decode(errors="replace").replace("\r\n", "\n")))
            new.append(whole[-1].added_to(_Tokens.of(path, base.text(path))))
    tests = _Tokens("\n".join(one.code for one in new), [string for one in new for string in one.strings])
    used = _used_names(tests, "\n".join(one.code for one in whole))
    layout = RepositoryLayout.of(repo, task.fix)
    needs: list[Need] = []
    for path in names(git(repo, "diff-tree", "-r", "-z", "--name-only", "--diff-filter=AM", task.base, task.fix)):
        if _MANIFEST.fullmatch(path):
            needs += _new_dependencies(path, tests, base, fix)
        if path in hidden or layout.belongs_to_tests(path) or not is_source(path):
            continue
        before, after = _Tokens.of(path, base.text(path)), _Tokens.of(path, fix.text(path))
        needs += _new_names(path, before, after, used, base, fix)
        if after.code:
            needs += _new_texts(after.added_to(before), tests, base)
        module = PurePosixPath(path).parent.name if "__init__" in path else PurePosixPath(path).stem
        if path not in base.paths and _imports(tests, module):
            needs.append(Need(module, f"the new file `{path}`"))
    return list({need.needed: need for need in reversed(needs)}.values())[::-1]


def _imports(tests: _Tokens, module: str) -> bool:
    name = re.escape(module)
    by_name = re.search(rf"(?m)^\s*(from|import|use) .*\b{name}\b", tests.code)
    return bool(by_name) or any(re.search(rf"/{name}(\.\w+)?$", string) for string in tests.strings)


def _new_dependencies(manifest: str, tests: _Tokens, base: CommitFiles, fix: CommitFiles) -> Iterator[Need]:
    """A change has to declare those that the tests import, or `setup` will not install them."""
    old, new = (re.findall(r"[@\w][\w./-]*", files.text(manifest)) for files in (base, fix))
    for name in sorted(set(new) - set(old)):
        imported = re.search(rf"(?m)^\s*(from|import|use) {re.escape(name.replace('-', '_'))}\b", tests.code)
        is_named = name in tests.strings and manifest.endswith(("package.json", "go.mod"))
        if (imported or is_named) and re.search("[a-z]{2}", name) and not _has(base, name, "-w"):
            yield Need(name, f"the dependency `{name}` in {manifest}")


def _missing(needs: list[Need], prompt: str) -> list[Need]:
    prompt = " ".join(prompt.split())
    patterns = (re.escape(" ".join(need.needed.split())) for need in needs)
    return [need for need, one in zip(needs, patterns, strict=True) if not re.search(rf"(?<!\w){one}(?!\w)", prompt)]


def _used_names(new: _Tokens, whole: str) -> dict[str, bool]:
    """Those that the tests take from elsewhere: members, keys and keywords, and plain names that they do not bind.

    With each comes whether it is read as a member of something.
    """
    members = re.findall(r"(?:\.|::)(\w+)|[(,{]\s*(\w+)\s*(?:=(?![=>])|:(?![:=]))", new.code)
    members += re.findall(r"(?m)^\s*(\w+)(?:=(?!=)|:\s)", new.code)
    binding = rf"\b(?:{_KEYWORD}|as|for|let|mut|var|const)\s+(\w+)|^\s*([\w, ]+?) :?= |\bdef \w+\(([^)]*)"
    bound = {name for found in re.findall(binding, whole, re.MULTILINE) for name in _NAME.findall(" ".join(found))}
    # `mock.patch("shop.cart._limit")` and `getattr` name things in strings.
    quoted = {string.rpartition(".")[2] for string in new.strings if re.fullmatch(r"[\w.]*[._]\w+", string)}
    used = {name for found in members for name in found if name} | (set(_NAME.findall(new.code)) - bound - _RESERVED)
    return dict.fromkeys(used, False) | dict.fromkeys({*re.findall(r"(?:\.|::)(\w+)", new.code), *quoted}, True)


def _new_names(
    path: str, before: _Tokens, after: _Tokens, used: dict[str, bool], base: CommitFiles, fix: CommitFiles
) -> Iterator[Need]:
    added, known = after.added_to(before).code, set(_NAME.findall(before.code))
    old_headers, all_headers = _headers(before.code), _headers(after.code)
    headers = {header: name for header, name in all_headers.items() if header not in old_headers}
    for name in (name for name in dict.fromkeys(_NAME.findall(added)) if name in used):
        word = re.escape(name)
        declaring = [header for header, own in headers.items() if own == name]
        replaced = [header for header, own in old_headers.items() if own == name and header not in all_headers]
        # A call cannot be right without the new signature, where types are checked or the arguments are more.
        is_typed = path.endswith((".go", ".rs"))
        is_reshaped = is_typed or [one.count(",") for one in declaring] != [one.count(",") for one in replaced]
        if declaring and (len(declaring) > len(replaced) or (is_reshaped and not _only_adds_options(declaring[0]))):
            yield Need(name, f"`{_as_written(declaring[0], fix.text(path)) or name}` in {path}")
            continue
        # A parameter counts where its function is old, or is itself needed.
        for header, own in headers.items():
            earlier = [old for old, same in old_headers.items() if same == own]
            is_new = earlier and not any(re.search(rf"\b{word}\b", old) for old in earlier)
            if is_new and re.search(rf"[(,]\s*{word}\s*[=:?,)]", header) and name not in ("self", "cls"):
                yield Need(name, f"the parameter `{name}` of `{own}` in {path}")
        defines = rf"(?m)^(?:(?:export|pub|const|static|var|let) )*{word}\s*[=:]|\b(?:self|this)\.{word}\s*[=:]"
        uses_another = re.search(rf"(?m)^\s*(import|from|use) .*\b{word}\b", after.code)
        # A field, a key or an option, as against a local variable that the tests happen to have too.
        sets = rf"(?m)(^|[(,{{])\s*(pub |readonly )?{word}\b(?! :?= )|\b(opt\w*|conf\w*|settings)\??\.{word}\b"
        is_field = re.search(sets, added) or (used[name] and re.search(rf"(?m)^\s*{word} = ", added))
        if name in known or uses_another:
            continue
        if re.search(defines, added) or (is_field and not _has(base, name, "-w")):
            yield Need(name, f"`{name}` in {path}")


def _only_adds_options(header: str) -> bool:
    """Old calls still work if the last parameter has a default. Tests that use it give its name."""
    return bool(re.search(r"=[^,]*,? ?\)$", header)) and header.startswith("def ")


def _headers(code: str) -> dict[str, str]:
    """The declarations of functions, methods and types, each with its name."""
    parameters = r"(?:[<\[][^()\n]*[>\]])?\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
    keyword = rf"(?m)^[ \t]*(?:[\w()]+ )*?({_KEYWORD} (\w+)(?:{parameters})?)"
    name = r"(?!(?:if|for|while|switch|catch)\b)(\w+)"
    method = rf"(?m)^[ \t]+(?:(?:async|static|get|set|public) )*({name}{parameters})(?::[^\n={{]*)? \{{$"
    found = re.findall(keyword, code) + re.findall(method, code)
    return {" ".join(header.split()): name for header, name in found}


def _as_written(header: str, text: str) -> str | None:
    """With its strings, and with what it returns."""
    pattern = re.escape(header).replace('""', """["'`].*?["'`]""").replace(r"\ ", r"\s+")
    found = re.search(rf"{pattern}(?!\w)[^\n{{#/]*", text)
    written = re.sub(r"\( |,? \)", lambda sign: sign[0].strip(", "), " ".join(found[0].split())) if found else ""
    # A body on the same line would give the fix away.
    written = re.sub(r"^((?:def|class) .*?\)(?: -> [^:]+)?|class \w+):.*", r"\1", written)
    return written if 0 < len(written) <= _LONGEST_HEADER else None


def _new_texts(added: _Tokens, tests: _Tokens, base: CommitFiles) -> Iterator[Need]:
    expected = list(dict.fromkeys(map(_plain, tests.strings)))
    # JavaScript's tests also expect texts through regular expressions.
    expected += map(_plain, re.findall(r"[(, ]/((?:\\.|[^/\n])+)/[a-z]*[,)]", tests.code))
    for string in list(dict.fromkeys(added.strings))[:_MOST_TEXTS]:
        for piece in (_plain(piece).strip() for piece in _PLACEHOLDER.split(string)):
            shared = sorted({stretch for other in expected if (stretch := _shared(piece, other))}, key=len)
            for stretch in shared[-3:]:
                if not _has(base, stretch):
                    yield Need(stretch, f"the text `{' '.join(_plain(string).split())}`")


def _plain(string: str) -> str:
    """Without the backslashes of a quote or of a regular expression."""
    return re.sub(r"\\+([^\w\\])", r"\1", string)


def _shared(piece: str, other: str) -> str | None:
    """The whole words that both have in a row, if that is all of either text or three words."""
    ours, theirs = (list(re.finditer(r"[\w-]*\w[\w-]*", text)) for text in (piece, other))
    words, others = [one[0] for one in ours], [one[0] for one in theirs]
    if set(words).isdisjoint(others):
        return None
    match = SequenceMatcher(None, words, others, autojunk=False).find_longest_match()
    stretch = piece[ours[match.a].start() : ours[match.a + match.size - 1].end()]
    is_enough = match.size in (len(words), len(others)) or match.size >= 3
    return stretch if is_enough and stretch in other and len(re.findall(r"[^\W\d]", stretch)) >= 3 else None


def _has(base: CommitFiles, text: str, *flags: str) -> bool:
    return bool(git(base.repo, "grep", "-l", "-I", "-F", *flags, "-e", text, base.commit, "--", check=False))
