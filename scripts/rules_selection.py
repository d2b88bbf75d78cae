"""Score the selection of rules on many projects.

uv run scripts/rules_selection.py FOLDER

FOLDER has a folder for each project, with `rules/` and files of cases. Files of the same name are pooled.
"""

import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from homeostat_rules import MEASURES, load_cases, load_rules, score_selection

scores = defaultdict(list)
for project in sorted(Path(sys.argv[1]).iterdir()):
    rules, _, problems = load_rules(project / "rules")
    if problems:
        sys.exit(str(problems[0]))
    for file in project.glob("*.yaml"):
        scores[file.stem].append(score_selection(rules, load_cases(file, rules)))
for name, each in sorted(scores.items()):
    sizes = [len(score.results) for score in each]
    pooled = {measure: fmean([score.measures[measure] for score in each], sizes) for measure in MEASURES}
    print(f"{name}: {sum(sizes)} cases in {len(each)} projects;", *(f"{k} {x:.3f}" for k, x in pooled.items()))
