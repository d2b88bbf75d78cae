"""Chooses the rules for a prompt or a file.

A rule is ranked by its nearness to the request, as in Rocchio's classifier (Manning, Raghavan and Schütze, Introduction
to Information Retrieval, chapter 14): its text and all that is under `seen` make one tf-idf vector, and nearness is the
cosine with the request's. Paths and words have a space each, so that a long hunk of code cannot drown a file's name.
"""

import marshal
import math
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Literal, NamedTuple
from zlib import crc32

from homeostat_rules._globs import matches
from homeostat_rules._render import LONGEST_RULE, MESSAGE_CHARACTERS, tagged
from homeostat_rules._rule import Rule
from homeostat_rules._terms import path_terms, paths_in, word_terms

MOST_NEAR = 5
_LEAST_NEARNESS = 0.02
_WEIGHT_OF_TEXT, _WEIGHT_OF_PATH_WORDS = 1.5, 0.3  # against 1 for the path itself
_LONGEST_TEXT, _MOST_PATHS_IN_TEXT = 6_000, 5
_TERMS_PER_SHARD = 8
# Many imported rules have such a glob. They apply, but must not crowd out those that are nearer.
_EVERYWHERE = frozenset({"*", "**", "**/*"})

Why = Literal["always", "path", "near"]
_TIER = {"always": 2.0, "path": 1.0, "near": 0.0}


class Match(NamedTuple):
    """`score` is the nearness, from 0 to 1, plus 1 if the rule's `paths` match, or 2 if it is `always` served."""

    rule: Rule
    score: float
    why: Why


class Index:
    """The rules that are not drafts, ready to be searched. The rules that it returns have no `seen`."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        live = [rule for rule in rules if not rule.draft]
        self.rules = [rule._replace(seen=()) for rule in live]
        self._words = _Space([_words_of(rule) for rule in live])
        places = [[path_terms(seen.path) for seen in rule.seen if seen.path] for rule in live]
        weights = {term: weight for each in places for terms in each for term, weight in terms.items()}
        self._paths = _Space([Counter(term for terms in each for term in terms) for each in places], weights)

    def rank(self, text: str = "", paths: Sequence[str] = ()) -> list[Match]:
        """Every rule that bears on a request, best first. `paths` start at the repository's root.

        Given `paths`, a rule for other files is left out. A path in the text only brings rules in.
        """
        text = text[:_LONGEST_TEXT]
        about = list(paths) or paths_in(text)[:_MOST_PATHS_IN_TEXT]
        nearness = [0.0] * len(self.rules)
        self._paths.add_cosines(nearness, {term for path in about for term in path_terms(path)}, 1.0)
        self._words.add_cosines(nearness, word_terms(" ".join(about)), _WEIGHT_OF_PATH_WORDS)
        self._words.add_cosines(nearness, word_terms(text), _WEIGHT_OF_TEXT)

        found, in_scope = [], dict[tuple[str, ...], bool]({(): False})
        for rule, total in zip(self.rules, nearness, strict=True):
            if rule.paths not in in_scope:
                in_scope[rule.paths] = any(matches(rule.paths, path) for path in about)
            near = total / (1 + _WEIGHT_OF_PATH_WORDS + _WEIGHT_OF_TEXT)
            why: Why = "always" if rule.always else "path" if in_scope[rule.paths] else "near"
            if why != "near" or (near >= _LEAST_NEARNESS and not (paths and rule.paths)):
                is_vague = why == "path" and not _EVERYWHERE.isdisjoint(rule.paths)
                found.append(Match(rule, near if is_vague else _TIER[why] + near, why))
        return sorted(found, key=lambda match: -match.score)

    def select(self, text: str = "", paths: Sequence[str] = ()) -> list[Match]:
        """What an agent gets at the start of a conversation about this: the shortlist, within one message."""
        return within_budget(shortlist(self.rank(text, paths)))


def shortlist(ranked: Sequence[Match]) -> list[Match]:
    """Every rule that is known to apply, and the few that are nearest."""
    near = count(1)
    return [match for match in ranked if match.why != "near" or next(near) <= MOST_NEAR]


def within_budget(candidates: Iterable[Match], characters: int = MESSAGE_CHARACTERS) -> list[Match]:
    """The best ones that fit in so many characters."""
    chosen = []
    for match in candidates:
        if min(len(match.rule.text), LONGEST_RULE) < characters and (size := len(tagged(match.rule))) < characters:
            chosen.append(match)
            characters -= size + 1
    return chosen


def _words_of(rule: Rule) -> Counter[str]:
    """In how many of the rule's parts each word stands."""
    check = re.sub(r"\\.", " ", f"{rule.check.value} {rule.check.when or ''}") if rule.check else ""
    parts = [rule.text, rule.title, rule.description, check, " ".join(rule.paths)]
    parts += [part for seen in rule.seen for part in (seen.code, seen.said, seen.path)]
    return Counter(term for part in parts for term in word_terms(part))


class _Space:
    """Unit tf-idf vectors, stored by term.

    The terms lie in small packed shards, so that a hook that loads a saved index unpacks only those of its request.
    """

    def __init__(self, counts: Sequence[Counter[str]], weights: Mapping[str, float] | None = None) -> None:
        spread = Counter(term for each in counts for term in each)
        idf = {term: math.log1p(len(counts) / n) * (weights[term] if weights else 1) for term, n in spread.items()}
        postings = {term: (array("I"), array("f")) for term in idf}
        for row, each in enumerate(counts):
            vector = {term: math.log1p(n) * idf[term] for term, n in each.items()}
            length = math.hypot(*sorted(vector.values()))  # in order, so that equal rules tie exactly
            for term, value in vector.items():
                postings[term][0].append(row)
                postings[term][1].append(value / length)
        shards: list[dict[str, object]] = [{} for _ in range(len(idf) // _TERMS_PER_SHARD + 1)]
        for term, (rows, values) in postings.items():
            shards[_hash(term) % len(shards)][term] = (idf[term], rows.tobytes(), values.tobytes())
        self._shards = [marshal.dumps(shard) for shard in shards]

    def add_cosines(self, scores: list[float], terms: Iterable[str], weight: float) -> None:
        entries = (marshal.loads(self._shards[_hash(term) % len(self._shards)]).get(term) for term in sorted(terms))
        known = [entry for entry in entries if entry]
        length = math.hypot(*(idf for idf, _, _ in known))
        for idf, rows, values in known:
            factor = weight * idf / length
            for row, value in zip(array("I", rows), array("f", values), strict=True):
                scores[row] += factor * value


def _hash(term: str) -> int:
    """Python's own hash of a text differs from one process to the next."""
    return crc32(term.encode(errors="replace"))
