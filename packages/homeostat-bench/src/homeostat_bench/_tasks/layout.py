"""Tells a repository's tests from their data and from its source."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from homeostat_bench._system.git import git, names, tree

_LANGUAGES = "py|[cm]?[jt]sx?|go|rs|java|kt|rb|php|cs|c|cc|cpp|swift|sh"
# Source can have such a name too, as `ab_test.py` does. It then takes a test inside the file to make it one.
_NAMED_AS_TEST = re.compile(rf"(test_.+|tests?|.+[._-](test|spec)(-d)?|.+Tests?)\.({_LANGUAGES})")
# No source has one of these names. In Go, a second test of one name would stop the hidden ones from compiling.
_ONLY_FOR_TESTS = re.compile(
    r"conftest\.py|.+_test\.go|(.+\.(test|spec)|(jest|vitest)[.-]setup|setupTests)\.[cm]?[jt]sx?(\.snap)?"
)
_CODE = re.compile(rf".+\.({_LANGUAGES})")
_TEST_INSIDE = (
    r"def test|TestCase|func (Test|Example)|@Test|#\[([a-z_]+::)?test|\[(Fact|Test)|TEST(_F)?\("
    r"|(^|[^[:alnum:]_.])(describe|it|test)[(. ]"
)
_FOLDER_NAMES = {"test", "tests", "testing", "__tests__", "spec"}
_DATA_FOLDER_NAMES = {"testdata", "__snapshots__", "__mocks__", "__fixtures__"}


@dataclass(frozen=True)
class RepositoryLayout:
    tests: frozenset[str]
    """The files with tests in them."""
    folders: frozenset[PurePosixPath]
    """Those that are named for tests and have some. A package that is merely called `test` is source."""

    @classmethod
    def of(cls, repo: Path, commit: str, also_tests: Collection[str] = ()) -> "RepositoryLayout":
        paths = [PurePosixPath(path) for path in tree(repo, commit)]
        grep = ("grep", "-z", "-l", "-I", "-E", _TEST_INSIDE, commit, "--", ":(icase)*test*", ":(icase)*spec*")
        have_tests = {hit.partition(":")[2] for hit in names(git(repo, *grep, check=False))}
        tests = {str(path) for path in paths if _is_test(path, str(path) in have_tests)}.union(also_tests)
        above = (folder for path in tests for folder in PurePosixPath(path).parents)
        return cls(frozenset(tests), frozenset(folder for folder in above if folder.name in _FOLDER_NAMES))

    def belongs_to_tests(self, path: str) -> bool:
        """Whether it is a test, or one of their helpers or data."""
        place = PurePosixPath(path)
        in_folder = any(folder in self.folders or folder.name in _DATA_FOLDER_NAMES for folder in place.parents)
        return path in self.tests or bool(_ONLY_FOR_TESTS.fullmatch(place.name)) or in_folder


def is_code(path: str) -> bool:
    return bool(_CODE.fullmatch(path))


def _is_test(path: PurePosixPath, has_test: bool) -> bool:
    in_folder = bool(_FOLDER_NAMES.intersection(path.parent.parts))
    if _NAMED_AS_TEST.fullmatch(path.name):
        return has_test or in_folder
    # Outside Python, runners take every file in such a folder.
    return in_folder and has_test and path.suffix != ".py" and bool(_CODE.fullmatch(path.name))
