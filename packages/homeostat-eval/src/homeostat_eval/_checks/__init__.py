"""The kinds of check. Importing a module registers its kinds."""

from collections.abc import Mapping
from types import MappingProxyType

from homeostat_eval._checks import campaigns, equations, equipment, inputs, labels, nothing_else, timeline, windows  # noqa: F401
from homeostat_eval._checks.check import REGISTRY, Check

CHECKS: Mapping[str, type[Check]] = MappingProxyType(REGISTRY)
