"""Writes the files of a task: YAML, CSV and Markdown."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

Floats = NDArray[np.float64]
# The end of every request. The guide's own files are templates, so they are no good to read.
GUIDE = """
## The scenario format

`homeostat guide` lists the topics of its guide. With only `homeostat_sim` installed, print one from Python:

```python
from homeostat_sim.reference import Reference

print([page.name for page in Reference().topics()])
print(Reference().topic("models").text)
```
"""


def rounded(value: float, digits: int = 3) -> float:
    """To significant digits, as a person would write it."""
    return float(f"{value:.{digits}g}")


def yaml_text(data: Mapping[str, Any]) -> str:
    plain = json.loads(json.dumps(data))  # no tuples, NumPy scalars or anchors
    return yaml.safe_dump(plain, sort_keys=False, default_flow_style=None, width=120)


def csv_text(seconds: Floats, columns: Mapping[str, Floats]) -> str:
    """A historian's export, in which a missing value is an empty cell."""
    row = ",".join(["%d", *["%.6g"] * len(columns)])
    rows = "\n".join(row % tuple(values) for values in np.column_stack([seconds, *columns.values()]).tolist())
    return f"{','.join(['time_s', *columns])}\n{rows.replace('nan', '')}\n"


def markdown_table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [head, ["---"] * len(head), *rows])


def in_words(items: Iterable[str], last: str = "and") -> str:
    """a, b and c."""
    *most, final = items
    return f"{', '.join(most)} {last} {final}" if most else final
