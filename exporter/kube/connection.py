"""How requests and port-forwards reach an API server: its address, the proxy, and who we are."""

import os
import socket
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

import socks
import urllib3
from urllib3.util import Url, parse_url

from exporter import __version__
from exporter.errors import UserError
from exporter.kube.login import (
    ANONYMOUS,
    CHECK_WITH_KUBECTL,
    STATED,
    Login,
    LoginError,
    stated_login,
    tls_context,
)
from exporter.kube.model import Json
from exporter.kube.proxy import host_of, pool_through, proxy_for

if TYPE_CHECKING:
    from exporter.kube.kubeconfig import Context

CONNECT_SECONDS = 10
SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_POOLED_CONNECTIONS = 8
# A load balancer drops a watch that looks idle.
_KEEP_ALIVE = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)]
if sys.platform == "linux":
    _KEEP_ALIVE.append((socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 30))


class Connection:
    def __init__(
        self, cluster: Json, login: Login, proxy: Url | None, impersonation: list[tuple[str, str]]
    ) -> None:
        """`cluster` is in a kubeconfig's form."""
        self.server = str(cluster["server"]).rstrip("/")
        self._address = parse_url(self.server)
        self._login, self._proxy, self._impersonation = login, proxy, impersonation
        self._tls = tls_context(cluster, login) if self._address.scheme == "https" else None
        self._tls_name: str | None = cluster.get("tls-server-name")
        self.pool = self._pool()
        self.withholds_credentials = login.is_withheld

    def headers(self) -> list[tuple[str, str]]:
        token = self._login.authorization()
        credentials = [("Authorization", token)] if token else []
        return [("User-Agent", f"throttlescope/{__version__}"), *credentials, *self._impersonation]

    def dial(self) -> socket.socket:
        """A socket to the server, with TLS set up, for a protocol that urllib3 does not speak."""
        host, port = host_of(self._address), self._address.port or (443 if self._tls else 80)
        if self._proxy is None:
            plain = socket.create_connection((host, port), CONNECT_SECONDS)
        elif self._proxy.scheme == "https":
            raise OSError("a port-forward cannot pass an https:// proxy, only http:// and socks5://")
        else:
            user, _, password = (self._proxy.auth or "").partition(":")
            plain = socks.create_connection(
                (host, port),
                CONNECT_SECONDS,
                proxy_type=socks.HTTP if self._proxy.scheme == "http" else socks.SOCKS5,
                proxy_addr=host_of(self._proxy),
                proxy_port=self._proxy.port or (80 if self._proxy.scheme == "http" else 1080),
                proxy_username=unquote(user),
                proxy_password=unquote(password),
            )
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls is None:
            return plain
        return self._tls.wrap_socket(plain, server_hostname=self._tls_name or host)

    def _pool(self) -> urllib3.PoolManager:
        options: dict[str, Any] = {
            "maxsize": _POOLED_CONNECTIONS,
            "socket_options": [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1), *_KEEP_ALIVE],
        }
        if self._tls:
            options |= {
                "ssl_context": self._tls,
                "cert_reqs": self._tls.verify_mode,
                "server_hostname": self._tls_name,
            }
        return pool_through(self._proxy, **options)


def from_service_account() -> Connection:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    cluster = {
        "server": f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        "certificate-authority": f"{SERVICE_ACCOUNT}/ca.crt",
    }
    try:
        # No proxy: the usual NO_PROXY does not cover the server's IP.
        return Connection(cluster, stated_login({"tokenFile": f"{SERVICE_ACCOUNT}/token"}), None, [])
    except (OSError, ValueError) as error:
        raise UserError(
            f"The pod's service account cannot be used: {str(error).rstrip('.')}",
            "Mount its token, or pass --no-kubernetes",
        ) from None


def from_context(context: "Context") -> Connection:
    cluster, user = context.cluster, context.user
    try:
        proxy = proxy_for(cluster["server"], cluster.get("proxy-url"))
        return Connection(cluster, _login(context), proxy, list(_impersonation(user)))
    except Exception as error:  # whatever the file's shape leads to
        # Other errors are not quoted: they may hold a token.
        detail = f": {str(error).rstrip('.')}" if isinstance(error, OSError) else ""
        raise UserError(
            f"The context {context.name} of the kubeconfig cannot be used{detail}",
            error.remedy if isinstance(error, LoginError) else CHECK_WITH_KUBECTL,
        ) from None


def _login(context: "Context") -> Login:
    """As with kubectl, no plugin runs for a server without TLS, or beside a stated credential."""
    user = context.user
    if not user.keys() & {*STATED, "exec", "auth-provider"}:
        return ANONYMOUS
    if parse_url(context.cluster["server"]).scheme != "https":
        return ANONYMOUS._replace(is_withheld=True)
    if "auth-provider" in user and not user.keys() & {"token", "tokenFile", "username"}:
        from exporter.kube.login_oidc import OidcToken

        token = OidcToken(context)
        token.authorization()  # so that a login that has ended is told at once
        return stated_login(user)._replace(authorization=token.authorization)
    if user.keys() & STATED:
        return stated_login(user)
    from exporter.kube.login_plugin import plugin_login

    return plugin_login(context)


def _impersonation(user: Json) -> Iterator[tuple[str, str]]:
    for key, header in (("as", "Impersonate-User"), ("as-uid", "Impersonate-Uid")):
        if key in user:
            yield header, str(user[key])
    yield from (("Impersonate-Group", str(group)) for group in user.get("as-groups", ()))
    for key, values in user.get("as-user-extra", {}).items():
        yield from ((f"Impersonate-Extra-{quote(key, safe='')}", str(value)) for value in values)
