"""Which servers the environment's proxy is for. Nothing is dialled."""

import pytest

from exporter.kube.proxy import proxy_for


@pytest.mark.parametrize(
    ("server", "no_proxy", "is_direct"),
    [
        ("https://10.1.2.3:6443", "", False),
        ("https://10.1.2.3:6443", "example.com, 10.0.0.0/8", True),
        ("https://10.1.2.3:6443", "10.1.2.3", True),
        ("https://10.1.2.3:6443", "192.168.0.0/16,fd00::/8", False),
        ("https://[fd00::1]:6443", "10.0.0.0/8,fd00::/8", True),
        ("https://api.example.com:6443", ".example.com", True),
        ("https://api.example.com:6443", "api.example.com:6443", True),
        ("https://api.example.com:6443", "ample.com", False),
        ("https://api.example.com", "*", True),
        ("https://127.0.0.1:6443", "", True),
        ("https://localhost:6443", "", True),
    ],
)
def test_no_proxy(monkeypatch, server, no_proxy, is_direct):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert (proxy_for(server) is None) == is_direct
