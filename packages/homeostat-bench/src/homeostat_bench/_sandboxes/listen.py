"""Opens ports on a sandbox's own loopback, and hands the listening sockets to the runner outside, which serves them.

So no forwarder runs inside. Under bubblewrap it is the first program, and then becomes the command: its arguments are
the descriptor of a Unix socket, the ports, and the command. As a container's keeper, its one argument is the path of
the runner's socket, over which it is sent a descriptor and the ports for each command.
"""

import os
import signal
import socket
import sys


def _hand_over(channel: int, ports: str) -> str:
    """Returns `ok`, or what went wrong."""
    listeners = []
    with socket.socket(fileno=channel) as runner:
        for port in ports.split(","):
            try:
                listeners.append(socket.create_server(("127.0.0.1", int(port)), backlog=512))
            except OSError:
                return f"Port {port} is both a service's and forwarded, as `network` does. Give the service another."
        socket.send_fds(runner, [b"."], [listener.fileno() for listener in listeners])
    return "ok"


def _become(channel: str, ports: str, *command: str) -> None:
    if (answer := _hand_over(int(channel), ports)) != "ok":
        print(answer, file=sys.stderr)
        sys.exit(126)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)


def _keep(path: str) -> None:
    with socket.socket(socket.AF_UNIX) as runner:
        runner.connect(path)
        while (request := socket.recv_fds(runner, 10_000, 1))[0]:
            runner.sendall(_hand_over(request[1][0], request[0].decode()).encode())


if __name__ == "__main__":
    _keep(sys.argv[1]) if len(sys.argv) == 2 else _become(*sys.argv[1:])
