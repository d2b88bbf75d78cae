"""The real Harbor on Podman, with containers that have no network and reach only the mock.

A wrapper stands for `podman`. It pulls and removes no image, makes no network, and mounts a folder with a socket
that leads to the mock. The service `model_service` offers it as a port on the container's own loopback.
"""

import os
import shutil
import socket
import socketserver
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support.claude import isolated_claude
from support.containers import CONFIGURATION, IMAGE, podman

_WRAPPER = """#!/bin/bash
[[ $1 == network ]] && exit 0
[[ $1 == container && $2 == run ]] && shift
words=()
for word in "${{@:2}}"; do
    [[ $1 =~ ^(run|create|build)$ && $word =~ ^--(net|network|network-alias|pull[a-z-]*)(=|$) ]] || words+=("$word")
done
case $1 in
run | create) exec {podman} "$1" --pull=never --network=none --label={label} -v {folder}:/run/mock "${{words[@]}}" ;;
build) exec {podman} build --pull=never --network=none --label={label} "${{words[@]}}" ;;
rmi) [[ $* != *{image}* ]] || touch {folder}/removed-an-image ;;
stop) exec {podman} stop "${{words[@]}}" --time=0 ;;
*) exec {podman} "$@" ;;
esac
"""
# Each trial makes some twenty such calls, and podman-compose takes a third of a second over each.
_QUICK_COMPOSE = """#!/bin/bash
given=("$@")
while [[ $1 == -* ]]; do
    [[ $1 == --project-name ]] && project=$2
    [[ $1 == *=* ]] && shift || shift 2 || break
done
[[ $1 == cp ]] && exit 2
[[ $1 == exec ]] || exec {compose} "${{given[@]}}"
shift
flags=()
while [[ $1 != main ]]; do
    [[ $1 == -T ]] || flags+=("$1")
    shift
done
exec podman exec --interactive "${{flags[@]}}" "${{project}}_main_1" "${{@:2}}"
"""
_RELAY = """
import socket, sys, threading
def pump(source, target):
    try:
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
    except OSError:
        pass
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    near, far = server.accept()[0], socket.socket(socket.AF_UNIX)
    far.connect("/run/mock/socket")
    for ends in ((near, far), (far, near)):
        threading.Thread(target=pump, args=ends, daemon=True).start()
"""


def _pump(source, target):
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


class Rig:
    """`claude` is an isolated Claude Code whose PATH also has Harbor and the wrapper."""

    def __init__(self, claude, folder):
        self.claude, self.folder, self.label = claude, folder, f"homeostat-test={folder.name}"
        self.port = int(claude.api.url.rpartition(":")[2])
        self.model_service = {
            "run": f"python3 /run/mock/relay.py {self.port}",
            "ready": f"bash -c ': </dev/tcp/127.0.0.1/{self.port}'",
        }

    def containers(self):
        return podman("ps", "--all", "--quiet", f"--filter=label={self.label}").stdout.split()


@contextmanager
def harbor_rig(root):
    if missing := [name for name in ("harbor", "podman-compose") if not shutil.which(name)]:
        pytest.skip(f"needs `{missing[0]}` on PATH")
    with isolated_claude(root, marketplace=None) as claude, tempfile.TemporaryDirectory() as short:
        folder = Path(short)
        rig = Rig(claude, folder)

        class ToTheMock(socketserver.BaseRequestHandler):
            def handle(self):
                with socket.create_connection(("127.0.0.1", rig.port)) as mock:
                    threading.Thread(target=_pump, args=(self.request, mock), daemon=True).start()
                    _pump(mock, self.request)

        server = socketserver.ThreadingUnixStreamServer(str(folder / "socket"), ToTheMock)
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        (folder / "relay.py").write_text(_RELAY)
        for path in (folder, folder / "socket"):
            path.chmod(0o777)
        (root / "wrapper").mkdir()
        wrapper = root / "wrapper" / "podman"
        wrapper.write_text(_WRAPPER.format(podman=shutil.which("podman"), label=rig.label, folder=folder, image=IMAGE))
        wrapper.chmod(0o755)
        (claude.bin / "harbor").symlink_to(shutil.which("harbor"))
        (claude.bin / "podman-compose").write_text(_QUICK_COMPOSE.format(compose=shutil.which("podman-compose")))
        (claude.bin / "podman-compose").chmod(0o755)
        claude.env |= {"CONTAINERS_CONF": CONFIGURATION, "PATH": f"{claude.env['PATH']}:/usr/sbin:/sbin"}
        rig.on_harbor = {"PATH": os.pathsep.join([str(wrapper.parent), claude.env["PATH"]])}
        try:
            yield rig
        finally:
            server.shutdown()
            server.server_close()
            if left := rig.containers():
                podman("rm", "--force", "--time=0", *left)
            listed = podman("images", "--format={{.Repository}}:{{.Tag}}", f"--filter=label={rig.label}")
            if built := listed.stdout.split():
                podman("rmi", *built)


def write_harbor_task(folder, image):
    """Its reward is 1 if the prompt, without its canary, ends up in a file."""
    files = {
        "task.toml": f'[agent]\ntimeout_sec = 900\n[environment]\ndocker_image = "{image}"\nworkdir = "/srv"\n',
        "instruction.md": "<!-- a canary -->\n\nHello.\n",
        "tests/test.sh": '#!/bin/bash\n[ "$(cat greeting)" != Hello. ]; echo $? > /logs/verifier/reward.txt\n',
    }
    (folder / "environment").mkdir(parents=True)
    (folder / "tests").mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
