"""The agent that Harbor runs for `bench run --harbor`. It runs an order's scripts, and decides nothing.

Harbor imports this file into its own Python, where Homeostat is not installed. The orders come as one line on
standard input, so that no key is written to a file. When that input closes, the runner has been killed: Harbor is
then told to stop, which removes its containers.
"""

import json
import os
import shutil
import signal
import tempfile
import threading
from pathlib import Path
from typing import Any

from harbor.agents.base import BaseAgent

_ARCHIVE = "/tmp/homeostat.tar.gz"
_OUTPUTS = "/tmp/homeostat/outputs.tar"


def _read_orders() -> Any:
    line = bytearray()
    while not line.endswith(b"\n") and (chunk := os.read(0, 2**16)):
        line += chunk
    threading.Thread(target=_stop_with_the_runner, daemon=True).start()
    return json.loads(line)


def _stop_with_the_runner() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)  # which Harbor takes as Ctrl-C, even where that is ignored


_ORDERS = _read_orders()


class OrderAgent(BaseAgent):  # type: ignore[misc]
    @staticmethod
    def name() -> str:
        return "homeostat"

    def version(self) -> str:
        return "1"

    async def setup(self, environment: Any) -> None:
        """Harbor limits the network only after this, so `setup` can install packages."""
        self._folder = Path(json.loads((self.logs_dir.parent / "config.json").read_bytes())["task"]["path"])
        self._order = _ORDERS[str(self._folder)]
        with tempfile.NamedTemporaryFile() as joined:  # since each upload is slow
            for archive in self._order["archives"]:
                with Path(archive).open("rb") as part:
                    shutil.copyfileobj(part, joined)
            joined.flush()
            os.fchmod(joined.fileno(), 0o644)  # the image's user need not be root
            await environment.upload_file(joined.name, _ARCHIVE)
        for name, (source, target) in self._order["programs"].items():
            if (
                await environment.exec(f"command -v {name} || test -x {target} || ! mkdir -p {Path(target).parent}")
            ).return_code:
                await environment.upload_file(source, target)
        unpack = f"mkdir -p /tmp/homeostat && tar -xzif {_ARCHIVE} --no-same-owner -C /tmp/homeostat && "
        if not await self._phase(environment, "prepare", unpack):
            raise RuntimeError("The workspace could not be set up.")

    async def run(self, instruction: str, environment: Any, context: Any) -> None:
        if "attempt" in self._order["env"]:
            (self._folder / "started").touch()
            await self._phase(environment, "attempt")

    async def _phase(self, environment: Any, name: str, first: str = "") -> bool:
        """The outputs get their name only once they are whole, which is what makes a run finished."""
        env = self._order["env"][name]
        done = await environment.exec(f"{first}bash /tmp/homeostat/{name}.sh", env=env)
        partial = self._folder / f"{name}.partial"
        try:
            await environment.download_file(_OUTPUTS, partial)
        except Exception:
            said = f"{done.stdout or ''}{done.stderr or ''}"[-1000:]
            for value in (value for value in env.values() if len(value) > 8):
                said = said.replace(value, "****")
            raise RuntimeError(f"The container gave no outputs (exit code {done.return_code}). {said}") from None
        partial.rename(self._folder / f"{name}.tar")
        return bool(done.return_code == 0)
