"""The reference method's search: the likeliest times and sizes of faults at known sites.

Faults mask each other, so fitting one at a time ends far from the best fit. This anneals instead: each fault in turn
draws new times by their likelihood, at a falling temperature, while all sizes stay fitted by least squares.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from homeostat_eval._families.diagnose.analysis import MIDDLES, Analysis
from homeostat_eval._families.diagnose.sites import HEALTHY_HOURS, HOURS, Fault, Site
from homeostat_eval._generated.text import Floats, rounded

SHORTEST, RAMPS = 4, (4, 6, 9, 12, 16, 20)  # hours that a fault lasts at least, and that it may take to grow
INDISTINCT = 12  # in chi-square: an explanation that is worse by less counts as the same answer
_TEMPERATURES = (*np.geomspace(40, 1, 90), 0.3, 0, 0)  # one for each sweep over the sites
_STARTS = range(HEALTHY_HOURS, HOURS - SHORTEST + 1)
_SHAPES = [
    *((at, 0, until) for at in _STARTS for until in (*range(at + SHORTEST, HOURS), None)),
    *((at, over, None) for at in _STARTS for over in RAMPS if at + over < HOURS),
]
_COURSES = np.array([Fault(Site("offset", ""), 1, *shape).course(MIDDLES) for shape in _SHAPES])


class Search:
    """It works on inner products alone. Each of `sites` has a course of size 1, and that has an effect."""

    def __init__(self, analysis: Analysis, residuals: Floats, sites: Sequence[Site], rng: np.random.Generator) -> None:
        self.signatures, self.sites, count = analysis.signatures, list(sites), len(sites)
        self.seen = {site: x @ residuals for site, x in self.signatures.items()}  # by hour
        self.energies = {site: (_COURSES @ (x @ x.T) * _COURSES).sum(axis=1) for site, x in self.signatures.items()}
        stacked = np.vstack([self.signatures[site] for site in sites])
        gram = (stacked @ stacked.T).reshape(count, HOURS, count, HOURS)
        self.shapes = rng.integers(len(_SHAPES), size=count)
        self.cross = np.einsum("ihjk,jk->ihj", gram, _COURSES[self.shapes])  # [site, hour, effect]
        for temperature in _TEMPERATURES:
            for i, site in enumerate(sites):
                _, explained = self._in_place_of(i, site, self.cross[i])
                self.shapes[i] = np.argmax(explained / 2 + temperature * rng.gumbel(size=len(_SHAPES)))
                self.cross[:, :, i] = gram[:, :, i] @ _COURSES[self.shapes[i]]

    def faults(self) -> list[Fault]:
        sizes = np.linalg.solve(*self._normal_equations())
        return [
            Fault(x, rounded(size, 5), *_SHAPES[i]) for x, size, i in zip(self.sites, sizes, self.shapes, strict=True)
        ]

    def look_alikes(self) -> Iterator[list[Fault]]:
        """For each fault, the faults elsewhere that explain the history about as well in its place."""
        effects = np.array([_COURSES[i] @ self.signatures[x] for x, i in zip(self.sites, self.shapes, strict=True)])
        free = {site: x @ effects.T for site, x in self.signatures.items() if site not in self.sites}
        for i, site in enumerate(self.sites):
            least = self._in_place_of(i, site, self.cross[i])[1].max() - INDISTINCT
            fits = {other: self._in_place_of(i, other, cross) for other, cross in free.items()}
            yield [
                Fault(other, rounded(sizes[explained.argmax()]), *_SHAPES[explained.argmax()])
                for other, (sizes, explained) in fits.items()
                if explained.max() > least
            ]

    def _normal_equations(self) -> tuple[Floats, Floats]:
        courses, seen = _COURSES[self.shapes], np.array([self.seen[site] for site in self.sites])
        return np.einsum("ih,ihj->ij", courses, self.cross), (courses * seen).sum(axis=1)

    def _in_place_of(self, i: int, site: Site, cross: Floats) -> tuple[Floats, Floats]:
        """For each shape of a fault at `site`, beside all but fault `i`: its size, and the chi-square it explains."""
        (matrix, seen), others = self._normal_equations(), np.arange(len(self.sites)) != i
        whiten = np.linalg.inv(np.linalg.cholesky(matrix[others][:, others]))
        shared = cross[:, others] @ whiten.T
        overlap = _COURSES @ shared
        energy = np.maximum(self.energies[site] - np.einsum("ij,ij->i", overlap, overlap), 1e-9)
        sizes = _COURSES @ (self.seen[site] - shared @ (whiten @ seen[others])) / energy
        return sizes, np.where(sizes * site.sign < 0, 0, sizes**2 * energy)
