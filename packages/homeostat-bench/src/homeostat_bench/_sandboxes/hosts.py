"""The entries of `network`, and which connections they allow."""

import ipaddress
import os
import re
import socket
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from homeostat_bench._core.workspace import ANY_HOST

PROXY_PORT = 61_999  # above the ports that Linux hands out by itself
_LABEL = r"[a-z0-9_]([a-z0-9_-]*[a-z0-9])?"
_ENTRY = re.compile(rf"(?P<name>(\*[.-])?{_LABEL}(\.{_LABEL})*|\[[0-9a-f:.]+\])\.?(:(?P<port>\d{{1,5}}))?")


@dataclass(frozen=True)
class Host:
    name: str
    """A leading `*` stands for any start of the name."""
    port: int | None = None
    """None for any."""

    @classmethod
    def parse(cls, entry: str) -> "Host":
        """Raises `ValueError` with the reason and the fix."""
        if "://" in entry and (named := host_of(entry)):
            raise ValueError(f"`{entry[:80]}` is an address, and not a host.", f"Write `{named}`.")
        found = _ENTRY.fullmatch(entry.strip().lower())
        if not found or found["name"].isdigit() or not 0 < int(found["port"] or 1) < 2**16:
            examples = '`docs.example.com`, `"*.example.com"` or `localhost:11434`'
            raise ValueError(f"`{entry[:80]}` is not a host.", f"Write one such as {examples}, or `network: open`.")
        host = cls(found["name"].strip("[]"), int(found["port"]) if found["port"] else None)
        if is_loopback(host.name) and (host.port is None or host.port < 1024 or host.port == PROXY_PORT):
            reason = f"A server on this machine needs its port, from 1024 up and not {PROXY_PORT}."
            raise ValueError(reason, "Write one such as `localhost:11434`.")
        return host

    def matches(self, name: str, port: int) -> bool:
        same = name.endswith(self.name[1:]) if self.name.startswith("*") else name == self.name
        return same and self.port in (None, port)


@dataclass(frozen=True)
class AllowedHosts:
    hosts: tuple[Host, ...]
    any_outside: bool

    @classmethod
    def of(cls, entries: Iterable[str]) -> "AllowedHosts":
        """An entry that is no host allows nothing. The task file's own were checked as it was read."""
        hosts = []
        for entry in (entries := set(entries)) - {ANY_HOST}:
            with suppress(ValueError):
                hosts.append(Host.parse(entry))
        return cls(tuple(hosts), ANY_HOST in entries)

    @property
    def forwarded(self) -> dict[int, str]:
        """The ports of this machine that appear inside, each with the name by which to reach it from outside."""
        return {host.port: host.name for host in self.hosts if host.port and is_loopback(host.name)}

    def names(self, name: str, port: int) -> bool:
        """Whether the user named this very host, so that it may lie anywhere."""
        return any(host.name == name and host.matches(name, port) for host in self.hosts)

    def covers(self, name: str, port: int) -> bool:
        """Whether it is allowed if it turns out to lie outside this machine."""
        return self.any_outside or any(host.matches(name, port) for host in self.hosts)


def host_of(url: str) -> str | None:
    """The entry that allows an address."""
    try:
        parts = urlsplit(url.strip())
        name, port = parts.hostname, parts.port
    except ValueError:
        return None
    return name and entry_for(name, port)


def hosts_in_variables(env: Mapping[str, str], families: Iterable[str]) -> list[str]:
    """The gateways that variables such as ANTHROPIC_BASE_URL name, in the user's environment with `env` on top."""
    return [
        host
        for name, value in {**os.environ, **env}.items()
        if re.search("_(URL|BASE|ENDPOINT)", name) and any(fnmatchcase(name, family) for family in families)
        if (host := host_of(value))
    ]


def entry_for(name: str, port: int | None) -> str:
    name = f"[{name}]" if ":" in name else name
    return name if port in (None, 80, 443) else f"{name}:{port}"


def is_loopback(name: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(name).is_loopback
    return name == "localhost"


def is_this_machine(address: str) -> bool:
    """Link-local addresses count, since a cloud serves the machine's credentials there. Nothing is sent."""
    ip = ipaddress.ip_address(address.partition("%")[0])
    ip = getattr(ip, "ipv4_mapped", None) or ip
    if ip.is_loopback or ip.is_unspecified or ip.is_link_local:
        return True
    # Only an address of our own can be bound.
    with suppress(OSError), socket.socket(socket.AF_INET if ip.version == 4 else socket.AF_INET6) as probe:
        probe.bind((str(ip), 0))
        return True
    return False
