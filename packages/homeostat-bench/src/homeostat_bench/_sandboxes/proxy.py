"""The one way out of a sandbox's network: an HTTP proxy that knows the allowed hosts, and some forwarded ports."""

import asyncio
import base64
import re
import socket
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from homeostat_bench._sandboxes.hosts import PROXY_PORT, AllowedHosts, entry_for, is_this_machine

_Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_PATIENCE_S = 60
_MOST_REFUSED_NAMES = 20
_ADDRESS = f"http://127.0.0.1:{PROXY_PORT}"
_FOR_JAVA = " ".join(f"-D{kind}.proxyHost=127.0.0.1 -D{kind}.proxyPort={PROXY_PORT}" for kind in ("http", "https"))


def proxy_variables(env: Mapping[str, str]) -> dict[str, str]:
    """What leads programs to the proxy, on top of the environment `env`."""
    usual = {"http_proxy": _ADDRESS, "https_proxy": _ADDRESS, "no_proxy": "localhost,127.0.0.1,::1,0.0.0.0"}
    java = f"{_FOR_JAVA} -Daether.connector.http.useSystemProperties=true"
    return {
        **usual,
        **{name.upper(): value for name, value in usual.items()},
        **dict.fromkeys(
            ("npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"), _ADDRESS
        ),
        **{name: f"{env.get(name, '')} {java}".lstrip() for name in ("MAVEN_OPTS", "GRADLE_OPTS")},
        "NODE_USE_ENV_PROXY": "1",
    }


class _Refused(Exception):
    pass


@dataclass
class Gateway:
    allowed: AllowedHosts
    users_env: Mapping[str, str]
    """It names the user's own proxy, if there is one."""
    refused: Counter[str]

    @property
    def ports(self) -> list[int]:
        return [PROXY_PORT, *self.allowed.forwarded]

    @contextmanager
    def serving(self) -> Iterator[int]:
        """Yields the descriptor over which `listen.py` is to send a listening socket for each of the `ports`."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            thread = threading.Thread(target=self._serve, args=(ours,), daemon=True)
            thread.start()
            try:
                yield theirs.fileno()
            finally:
                theirs.shutdown(socket.SHUT_RDWR)  # which is the signal to stop
                thread.join(1)  # a slow look-up of a name is left to end by itself

    def _serve(self, channel: socket.socket) -> None:
        _, descriptors, _, _ = socket.recv_fds(channel, 1, len(self.ports))
        if descriptors:
            with asyncio.Runner() as runner:
                # A client that dies in mid-request is no news.
                runner.get_loop().set_exception_handler(lambda loop, context: None)
                runner.run(self._accept(channel, [socket.socket(fileno=one) for one in descriptors]))

    async def _accept(self, channel: socket.socket, listeners: list[socket.socket]) -> None:
        servers = [
            await asyncio.start_server(partial(self._handle, port), sock=listener, backlog=512)
            for port, listener in zip(self.ports, listeners, strict=True)
        ]
        channel.setblocking(False)
        with suppress(OSError):
            await asyncio.get_running_loop().sock_recv(channel, 1)
        for server in servers:
            server.close()

    async def _handle(self, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            if port == PROXY_PORT:
                far = await asyncio.wait_for(self._open_for_client(reader, writer), _PATIENCE_S)
            else:
                far = await asyncio.open_connection(self.allowed.forwarded[port], port)
            try:
                await asyncio.gather(_pump(reader, far[1]), _pump(far[0], writer))
            finally:
                far[1].close()
        except _Refused as refusal:
            _answer(writer, "403 Forbidden", f"The sandbox does not allow {refusal}.")
        except (OSError, ValueError, EOFError, asyncio.LimitOverrunError) as error:
            if port == PROXY_PORT:
                _answer(writer, "502 Bad Gateway", f"The sandbox's proxy could not connect: {error}")
        finally:
            writer.close()

    async def _open_for_client(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> _Streams:
        """Read the head of a request, and connect to where it leads."""
        first, *headers = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")[:-2]
        method, target, version = first.split(" ")
        tunnel = method == "CONNECT"
        url = urlsplit(f"https://{target}" if tunnel else target)
        name, port = (url.hostname or "").rstrip("."), url.port or (443 if tunnel else 80)
        upstream = self._users_proxy(url.scheme, name, port)
        addresses = await self._checked_addresses(name, port, resolve=upstream is None)
        kept = [one for one in headers if not one.lower().startswith(("proxy-", "connection:", "host:"))]
        # One request for each connection, so that the next one is checked too.
        kept += [f"Host: {url.netloc.rpartition('@')[2]}", *([] if tunnel else ["Connection: close"])]
        if upstream:
            secure = upstream.scheme == "https"
            far = await asyncio.open_connection(upstream.hostname, upstream.port or (443 if secure else 80), ssl=secure)
            far[1].write(_head(first, [*kept, *_proxy_login(upstream)]))
            return far
        far = await _first_that_answers(addresses, port)
        if tunnel:
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            far[1].write(_head(f"{method} {url._replace(scheme='', netloc='').geturl() or '/'} {version}", kept))
        return far

    async def _checked_addresses(self, name: str, port: int, *, resolve: bool) -> list[str]:
        """A name that is not allowed is never looked up. We connect to the very addresses that were checked."""
        if self.allowed.names(name, port):
            return [name]
        if self.allowed.covers(name, port):
            # Behind the user's proxy, a name may be known only to that.
            flags = 0 if resolve or name == "localhost" else socket.AI_NUMERICHOST
            try:
                found = await asyncio.get_running_loop().getaddrinfo(name, port, type=socket.SOCK_STREAM, flags=flags)
            except socket.gaierror:
                if resolve:
                    raise
                found = []
            addresses = [str(entry[4][0]) for entry in found]
            if not any(map(is_this_machine, addresses)):
                return addresses
        entry = entry_for(name, port)
        # Rows keep these names, which the agent chose.
        is_plain = re.fullmatch(r"[\w.:\[\]-]{1,100}", entry, re.ASCII)
        self.refused[
            entry if is_plain and (entry in self.refused or len(self.refused) < _MOST_REFUSED_NAMES) else "other"
        ] += 1
        raise _Refused(entry)

    def _users_proxy(self, scheme: str, name: str, port: int) -> SplitResult | None:
        def variable(kind: str) -> str:
            return self.users_env.get(f"{kind}_proxy") or self.users_env.get(f"{kind.upper()}_PROXY", "")

        address = variable(scheme) or variable("all")
        if not address or proxy_bypass_environment(f"{name}:{port}", {"no": variable("no")}):
            return None
        proxy = urlsplit(address if "://" in address else f"http://{address}")
        if proxy.scheme not in ("http", "https"):
            raise ValueError(f"it can go on through an HTTP proxy, but not through {proxy.scheme}. Set HTTPS_PROXY.")
        return proxy


async def _first_that_answers(addresses: list[str], port: int) -> _Streams:
    for address in addresses[:-1]:
        with suppress(OSError):
            return await asyncio.wait_for(asyncio.open_connection(address, port), 5)
    return await asyncio.open_connection(addresses[-1], port)


async def _pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(2**18):
            writer.write(data)
            await writer.drain()
    with suppress(OSError):
        writer.write_eof() if writer.can_write_eof() else writer.close()


def _proxy_login(proxy: SplitResult) -> list[str]:
    if proxy.username is None:
        return []
    login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
    return [f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}"]


def _head(first: str, headers: list[str]) -> bytes:
    return "\r\n".join([first, *headers, "", ""]).encode("latin-1", "replace")


def _answer(writer: asyncio.StreamWriter, status: str, text: str) -> None:
    body = f"{text}\n".encode(errors="replace")
    writer.write(_head(f"HTTP/1.1 {status}", [f"Content-Length: {len(body)}", "Connection: close"]) + body)
