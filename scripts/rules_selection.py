"""Score the selection of rules on real reviews, in time order.

uv run scripts/rules_selection.py CHECKOUT

CHECKOUT is baz-scm/awesome-reviewers at 9dda0315: people's review threads, which Baz's pipeline grouped into rules.
Of each project with 30 rules or more, the oldest 60 % of the threads are the rules' `seen`. A later thread from another
pull request is a case, if its rule has been seen. The rules' own text is left out, as it was written with all threads
in view. Only projects from a to l are used, which keeps the others fresh for a test.
"""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from homeostat_rules import MEASURES, Case, Rule, Seen, score_selection

LONGEST = 1_500


def projects(checkout: Path) -> Iterator[list[dict]]:
    """Each project's threads, oldest first, with the rules that they belong to."""
    found = defaultdict(dict)
    for file in sorted(checkout.glob("_reviewers/*.json")):
        project = re.search(r"^repository: *([a-l]\S*)", file.with_suffix(".md").read_text(), re.M | re.I)
        for thread in json.loads(file.read_text()) if project else ():
            if all(thread.get(key) for key in ("discussion_comments", "pr_file", "created_at")):
                thread["code"] = (thread.get("commented_code") or "")[-LONGEST:]
                found[project[1]].setdefault(thread["discussion_id"], thread).setdefault("rules", []).append(file.stem)
    for threads in found.values():
        if len({rule for thread in threads.values() for rule in thread["rules"]}) >= 30:
            yield sorted(threads.values(), key=lambda thread: thread["created_at"])


def split(threads: list[dict]) -> tuple[list[Rule], list[Case]]:
    cut, seen = len(threads) * 6 // 10, defaultdict(list)
    for thread in threads[:cut]:
        said = (thread["discussion_comments"][0].get("comment_body") or "")[:LONGEST]
        for id in thread["rules"]:
            seen[id].append(Seen(thread["pr_file"], code=thread["code"], said=said))
    earlier = {thread["pr_number"] for thread in threads[:cut]}
    cases = [
        Case("", tuple(thread["rules"]), (thread["pr_file"],), thread["code"])
        for thread in threads[cut:]
        if thread["pr_number"] not in earlier and seen.keys() & thread["rules"]
    ]
    return [Rule(id, "", seen=tuple(entries)) for id, entries in seen.items()], cases


def main() -> None:
    studies = [(rules, cases) for rules, cases in map(split, projects(Path(sys.argv[1]))) if cases]
    sizes = [len(cases) for _, cases in studies]
    print(f"{sum(sizes)} cases in {len(studies)} projects")
    for name, changes in (("Path only", {"task": ""}), ("With the code", {})):
        scores = [score_selection(rules, [case._replace(**changes) for case in cases]) for rules, cases in studies]
        pooled = {measure: fmean([score.measures[measure] for score in scores], sizes) for measure in MEASURES}
        print(f"{name}:", ", ".join(f"{measure} {value:.3f}" for measure, value in pooled.items()))


if __name__ == "__main__":
    main()
