"""The first program inside a sandbox: it opens ports on the sandbox's own loopback, and becomes the command.

The listening sockets are handed to the runner outside, which serves them. So no forwarder runs inside, and no
socket file exists. Arguments: the descriptor of a Unix socket, the ports, and the command.
"""

import os
import signal
import socket
import sys


def _main(channel: str, ports: str, *command: str) -> None:
    listeners = [socket.create_server(("127.0.0.1", int(port)), backlog=512) for port in ports.split(",")]
    with socket.socket(fileno=int(channel)) as runner:
        socket.send_fds(runner, [b"."], [listener.fileno() for listener in listeners])
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    _main(*sys.argv[1:])
