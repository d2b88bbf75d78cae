"""The process library: templates, sensors, faults, ageing and maintenance. Importing a template registers it."""

from homeostat_sim._library import controller, cstr, flow, level, mixer, reactor, thermal
from homeostat_sim._library.template import TEMPLATES

__all__ = ["TEMPLATES", "controller", "cstr", "flow", "level", "mixer", "reactor", "thermal"]
