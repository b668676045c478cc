"""Decides who is let in, by the last good content of the file."""

import asyncio
import time
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path

from exporter.errors import UserError
from exporter.logs import EVERY_TIME, log
from exporter.web.app import TOO_MANY, Response
from exporter.web.security.config import ConfigFile, RateLimit, WebConfig
from exporter.web.security.passwords import Passwords
from exporter.web.security.section import SettingError
from exporter.web.security.tls import Certificate, Tls

_PASSWORD_SECONDS = 10

_NO_CERTIFICATE = Response(b"an allowed client certificate is required\n", status=HTTPStatus.FORBIDDEN)
_NO_PASSWORD = Response(
    b"a valid user name and password are required\n",
    status=HTTPStatus.UNAUTHORIZED,
    headers=(("WWW-Authenticate", 'Basic realm="throttlescope", charset="UTF-8"'),),
)


class Guard:
    def __init__(self, path: Path | None) -> None:
        """Without a file everyone is let in."""
        self.config = WebConfig()
        self.on_error: Callable[[], None] = lambda: None
        self._file = ConfigFile(path) if path else None
        self._passwords = Passwords()
        # Strangers have a bucket of their own, so that they cannot use up the scraper's.
        self._members, self._strangers = _Bucket(), _Bucket()
        if self._file:
            try:
                self.config = self._file.load()
            except SettingError as error:
                raise UserError(f"Cannot use {path}: {error}", "Fix the file of --web-config") from None

    def refresh(self) -> WebConfig:
        if self._file and self._file.has_changed:
            try:
                self._adopt(self._file.load())
                log.info("Loaded the new settings of %s", self._file.path, extra=EVERY_TIME)
            except SettingError as error:
                self.on_error()
                log.error(
                    "Cannot use %s: %s. Its last good settings stay in force.",
                    self._file.path,
                    error,
                    extra=EVERY_TIME,
                )
        return self.config

    def _adopt(self, config: WebConfig) -> None:
        # A file that is empty or half written is valid, and would open the port.
        if lost := [key for key in self.config.protections if key not in config.protections]:
            raise SettingError(f"{lost[0]} no longer protects the port, and turning it off needs a restart")
        self.config = config
        self._passwords.keep_only(config.users)

    def still_trusts(self, handshake: Tls | None) -> bool:
        """Whether a connection that was made under those settings may go on."""
        now = self.refresh().tls
        return (handshake and handshake.clients) == (now and now.clients)

    async def admit(
        self, address: str, certificate: Certificate | None, authorization: str
    ) -> Response | None:
        """The refusal, if there is one."""
        config, passwords = self.config, self._passwords
        if config.tls and not config.tls.clients.admits(certificate):
            return _NO_CERTIFICATE
        attempt = passwords.parse(authorization, config.users) if config.users else None
        known = passwords.recall(attempt) if attempt else not config.users
        if config.rate_limit and not (self._members if known else self._strangers).take(config.rate_limit):
            return TOO_MANY
        if attempt and known is None:
            try:
                async with asyncio.timeout(_PASSWORD_SECONDS):
                    known = await passwords.check(attempt, address)
            except TimeoutError:
                return TOO_MANY
        return None if known else _NO_PASSWORD


class _Bucket:
    def __init__(self) -> None:
        self._full_at = 0.0

    def take(self, limit: RateLimit) -> bool:
        now = time.monotonic()
        behind = max(0.0, self._full_at - now)
        if behind > (limit.burst - 1) * limit.interval_seconds:
            return False
        self._full_at = now + behind + limit.interval_seconds
        return True
