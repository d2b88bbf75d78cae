"""The entry point. The plugin's hook runs on every prompt, read and edit, so it starts without the commands."""

import gc
import sys


def main() -> None:
    if sys.argv[1:] == ["plugin", "hook"]:
        gc.disable()  # it would only walk the index of rules, in a process that is about to end
        from homeostat_cli.plugin.hook import main as start
    else:
        from homeostat_cli.main import main as start
    start()


if __name__ == "__main__":
    main()
