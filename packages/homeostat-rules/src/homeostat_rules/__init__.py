"""A team's rules for coding agents: read, imported, selected, checked and exported.

The names, which `_api` lists, are imported on first use. The hook lies in this package, and has no time for them.
"""

TYPE_CHECKING = False

if TYPE_CHECKING:
    from homeostat_rules._api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name == "__all__" or not (name.startswith("_") or name == "hook"):
            import homeostat_rules._api as api

            if name == "__all__" or name in api.__all__:
                return getattr(api, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __getattr__("__all__")
