"""The file of --web-config: its settings, and when they change.

The format: https://github.com/prometheus/exporter-toolkit/blob/master/docs/web-configuration.md
"""

import errno
import os
import re
import stat
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from exporter.web.security import tls
from exporter.web.security.section import SettingError, YamlSection

_MOST_BYTES = 1 << 20
_BCRYPT = re.compile(r"\$2[aby]\$(0[4-9]|[12]\d|3[01])\$[./A-Za-z0-9]{21}[.Oeu][./A-Za-z0-9]{31}")
_HEADERS = {
    "Content-Security-Policy": "[ -~]*",
    "Strict-Transport-Security": "[ -~]*",
    "X-Content-Type-Options": "(?i:nosniff)?",
    "X-Frame-Options": "(?i:deny|sameorigin)?",
    "X-XSS-Protection": "[ -~]*",
}
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = rf"(\d+(?:\.\d*)?|\.\d+)({'|'.join(_SECONDS)})"


class RateLimit(NamedTuple):
    interval_seconds: float
    burst: int


@dataclass(frozen=True)
class WebConfig:
    tls: "tls.Tls | None" = None
    users: dict[bytes, bytes] = field(default_factory=dict)  # their bcrypt hashes
    headers: dict[str, str] = field(default_factory=dict)
    rate_limit: RateLimit | None = None

    @property
    def protections(self) -> list[str]:
        """The keys that keep someone out."""
        clients = self.tls and self.tls.clients
        in_force = {
            "tls_server_config": self.tls,
            "client_auth_type": clients and clients.required,
            "client_allowed_sans": clients and clients.allowed_names is not None,
            "basic_auth_users": self.users,
        }
        return [key for key, value in in_force.items() if value]


class ConfigFile:
    """Goes by content, not by time: Kubernetes replaces a Secret's files by turning a link."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._seen: dict[Path, bytes | None] = {}  # by the last `load`, whether it failed or not

    @property
    def has_changed(self) -> bool:
        return any(_content_if_readable(path) != content for path, content in self._seen.items())

    def load(self) -> WebConfig:
        """Raises SettingError."""
        self._seen = {}
        try:
            content = self._read(self.path)
        except OSError as error:
            raise SettingError(error.strerror) from None
        top = YamlSection.parse(
            content, ("tls_server_config", "http_server_config", "basic_auth_users", "rate_limit")
        )
        secure = top.section("tls_server_config", tls.KEYS)
        return WebConfig(
            tls.parse_tls(secure, lambda name: self._read(self.path.parent / name)) if secure.names else None,
            _users(top.section("basic_auth_users", None)),
            _headers(top.section("http_server_config", ("http2", "headers"))),
            _rate_limit(top.section("rate_limit", ("interval", "burst"))),
        )

    def _read(self, path: Path) -> bytes:
        self._seen[path] = None
        content = self._seen[path] = _content(path)
        return content


def _content(path: Path) -> bytes:
    """It runs at every request, so it makes few system calls."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):  # a pipe would give its content once, and then look empty
            raise OSError(errno.EINVAL, "it is not a regular file")
        if status.st_size > _MOST_BYTES:
            raise OSError(errno.EFBIG, "it is larger than 1 MiB")
        return os.read(descriptor, status.st_size)
    finally:
        os.close(descriptor)


def _content_if_readable(path: Path) -> bytes | None:
    try:
        return _content(path)
    except OSError:
        return None


def _users(section: YamlSection) -> dict[bytes, bytes]:
    hashes = {name: section.text(name).strip() for name in section.names}
    for name, hashed in hashes.items():
        if not _BCRYPT.fullmatch(hashed):
            raise section.error(name, "is not a bcrypt hash; make one with `htpasswd -nBC 10 NAME`")
    return {name.encode(errors="replace"): hashed.encode() for name, hashed in hashes.items()}


def _headers(http: YamlSection) -> dict[str, str]:
    http.flag("http2", default=True)  # it only allows HTTP/2, and every client falls back to 1.1
    section = http.section("headers", _HEADERS)
    values = {name: section.text(name).strip() for name in section.names}
    for name, value in values.items():
        if not re.fullmatch(_HEADERS[name], value):
            raise section.error(name, "has a value that this header cannot take")
    return {name: value for name, value in values.items() if value}


def _rate_limit(section: YamlSection) -> RateLimit | None:
    interval, burst = section.text("interval") or "0", section.text("burst")
    if not re.fullmatch(f"0|({_DURATION_PART})+", interval):
        raise section.error("interval", "must be a duration, such as 1s or 100ms")
    seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_DURATION_PART, interval))
    if not seconds:
        return None
    if not re.fullmatch(r"[1-9][0-9]{0,17}", burst):
        raise section.error("burst", "must be a whole number of 1 or more")
    return RateLimit(seconds, int(burst))
