"""Which proxy leads to a server, by kubectl's rules, and a pool of connections through it."""

import ipaddress
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.contrib.socks import SOCKSProxyManager
from urllib3.util import Url, parse_url

from exporter.kube.login import LoginError


def proxy_for(server: str, stated: str | None = None) -> Url | None:
    """The kubeconfig's proxy always holds. The environment's holds unless NO_PROXY or loopback exempts."""
    address, environment = parse_url(server), getproxies()
    text = stated or environment.get(address.scheme or "http")
    if not text or (not stated and _is_exempt(address, environment.get("no", ""))):
        return None
    proxy = parse_url(text if "://" in text else f"http://{text}")
    if proxy.scheme not in ("http", "https", "socks5", "socks5h"):
        raise LoginError("its proxy is not an http://, https:// or socks5:// address")
    return proxy


def pool_through(proxy: Url | None, **options: Any) -> urllib3.PoolManager:
    if proxy is None:
        return urllib3.PoolManager(**options)
    if proxy.scheme in ("http", "https"):
        headers = urllib3.make_headers(proxy_basic_auth=unquote(proxy.auth or ""))
        return urllib3.ProxyManager(proxy.url, proxy_headers=headers, **options)
    # As with kubectl, the proxy looks the name up: often only it can.
    user, _, password = (proxy.auth or "").partition(":")
    url = proxy._replace(scheme="socks5h", auth=None).url
    return SOCKSProxyManager(url, unquote(user) or None, unquote(password) or None, **options)


def _is_exempt(address: Url, no_proxy: str) -> bool:
    """Python's own rule knows names and ports, but no ranges of addresses."""
    host = host_of(address)
    with suppress(ValueError):
        own = ipaddress.ip_address(host)
        if own.is_loopback or any(own in each for each in _ranges(no_proxy)):
            return True
    return host == "localhost" or bool(proxy_bypass(address.netloc or host))


def _ranges(no_proxy: str) -> Iterator[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            yield ipaddress.ip_network(entry.strip(), strict=False)


def host_of(address: Url) -> str:
    return (address.host or "").strip("[]")
