"""The places of the user's machine that a sandbox has, and the mounts that give it just those."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from homeostat_bench._sandboxes import machine
from homeostat_bench._sandboxes.home import PrivateFiles, user_home
from homeostat_bench._system.files import make_folder, make_room

Access = Literal["read", "write", "hidden"]

_MOST_LINKS = 40


class Mount(NamedTuple):
    source: Path
    target: Path
    writable: bool = False


@dataclass(frozen=True)
class View:
    """Places of the machine as a sandbox has them: the real ones, and the symbolic links that lead to them."""

    places: Mapping[Path, Access] = field(default_factory=dict)
    links: Mapping[Path, str] = field(default_factory=dict)

    def showing(self, paths: Iterable[Path], *, named: bool = True) -> "View":
        """With these too.

        No single file shows inside what is hidden. A folder does if it was `named`, as a plugin's may be, or if it is
        a whole environment, as a repository's `.venv` is. The repository's own scripts on PATH may hold the fix.
        """
        places, links, home = dict(self.places), dict(self.links), user_home()
        hidden = {place for place, access in places.items() if access == "hidden"}
        wanted = [(path, named) for path in dict.fromkeys(paths)]
        for path, is_named in wanted:
            real = Path(os.path.realpath(path))
            if not (os.path.isdir(real) or os.path.isfile(real)) or home.is_relative_to(real):  # noqa: PTH112, PTH113
                continue
            if hidden.intersection((real, *real.parents)) and not (
                (is_named and real.is_dir()) or _is_environment(real)
            ):
                continue
            links |= links_on_the_way(path)
            if real not in places:
                places[real] = "read"
                wanted += [(one, False) for one in machine.around_python(real)]
        return View(places, links)

    def with_access(self, access: Access, paths: Iterable[Path]) -> "View":
        real = (Path(os.path.realpath(path)) for path in paths if os.path.exists(path))  # noqa: PTH110 (never raises)
        return View({**self.places, **dict.fromkeys(real, access)}, self.links)

    @property
    def readable(self) -> list[Path]:
        return [place for place, access in self.places.items() if access == "read"]

    def access_to(self, path: Path) -> Access | None:
        """By the deepest rule above it."""
        return next((self.places[folder] for folder in path.parents if folder in self.places), None)

    def mounts(self, private: PrivateFiles, blanks: Path) -> Iterator[Mount]:
        """Outer places come first, so that the deepest rule decides. One that changes nothing is left out.

        A hidden folder is covered by an empty one, which is made in `blanks`.
        """
        emptied: set[Path] = set()
        # A study may hide thousands of fixtures, nearly all of them in places that are not shown anyway.
        shown = tuple(f"{place}/" for place, access in self.places.items() if access != "hidden")
        places = (place for place, access in self.places.items() if access != "hidden" or str(place).startswith(shown))
        for place in sorted(places, key=lambda place: len(place.parts)):
            access, around = self.places[place], self.access_to(place)
            if access == (around or "hidden"):
                continue
            if around in (None, "hidden"):
                _make_mount_point(blanks if emptied.intersection(place.parents) else private.root, place)
            if access != "hidden":
                yield Mount(place, place, access == "write")
            elif place == user_home():
                yield Mount(private.outside(place), place, writable=True)
            elif place.is_dir():
                emptied.add(place)
                yield Mount(make_folder(blanks, place.relative_to("/")), place)
            else:
                yield Mount(Path(os.devnull), place)
        for link, target in self.links.items():
            if self.access_to(link) in (None, "hidden") and not emptied.intersection(link.parents):
                private.link(link, target)


def links_on_the_way(path: Path) -> dict[Path, str]:
    """Each symbolic link that is followed in opening the path, with its target."""
    links: dict[Path, str] = {}
    place, ahead = Path("/"), list(path.absolute().parts[1:])
    while ahead and len(links) < _MOST_LINKS:
        step = Path(os.path.normpath(place / ahead.pop(0)))
        if os.path.islink(step):  # noqa: PTH114 (never raises)
            links[step] = str(step.readlink())
            ahead[:0] = Path(links[step]).parts
        else:
            place = step
    return links


def _is_environment(folder: Path) -> bool:
    return folder.name == "node_modules" or os.path.lexists(folder / "pyvenv.cfg") or (folder / "conda-meta").is_dir()


def _make_mount_point(root: Path, place: Path) -> None:
    """The sandbox would make it too, but by following any link that an earlier command has left on the way.

    One that is there stays, since removing it would take the mount from a service that is still running.
    """
    inner = place.relative_to("/")
    if place.is_dir():
        make_folder(root, inner)
    elif (file := make_folder(root, inner.parent) / inner.name).is_symlink() or not file.is_file():
        make_room(root, inner).touch()
