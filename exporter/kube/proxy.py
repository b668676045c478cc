"""Which proxy leads to a server, by kubectl's rules, and a pool of connections through it."""

import ipaddress
from typing import Any
from urllib.parse import unquote
from urllib.request import getproxies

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
    try:
        if ipaddress.ip_address(host_of(address)).is_loopback:
            return True
    except ValueError:
        if host_of(address) == "localhost":
            return True
    from kubernetes.client.rest import should_bypass_proxies  # unlike Python's own, it knows ranges

    return bool(should_bypass_proxies(address.url, no_proxy))


def host_of(address: Url) -> str:
    return (address.host or "").strip("[]")
