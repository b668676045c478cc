"""The tokens and certificates that a kubeconfig states, or that a pod's service account has."""

import base64
import ssl
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import urllib3

from exporter.kube.model import Json

Pem = Path | bytes

STATED = ("token", "tokenFile", "username", "client-certificate", "client-certificate-data")
EARLY_SECONDS = 10  # a token is renewed before it ends, as clocks differ
CHECK_WITH_KUBECTL = "Check that it works with kubectl"
LOG_IN = "Log in to the cluster again, and check that `kubectl get pods` works"


class LoginError(OSError):
    """Its text quotes no secret."""

    def __init__(self, cause: str, remedy: str = CHECK_WITH_KUBECTL) -> None:
        super().__init__(cause)
        self.remedy = remedy


class Login(NamedTuple):
    authorization: Callable[[], str]  # the header's present value, or empty. It may raise OSError
    certificate: Pem | None
    key: Pem | None
    is_withheld: bool = False  # there are credentials, but the server has no TLS


ANONYMOUS = Login(lambda: "", None, None)


def stated_login(user: Json) -> Login:
    pair = _pem(user, "client-certificate"), _pem(user, "client-key")
    header = ""
    if "token" in user:
        header = f"Bearer {str(user['token']).strip()}"
    elif "username" in user:
        secret = f"{user['username']}:{user.get('password', '')}"
        header = f"Basic {base64.b64encode(secret.encode(errors='replace')).decode()}"
    if "tokenFile" not in user:
        return Login(lambda: header, *pair)

    def from_file() -> str:
        """It is read for each request, as the kubelet replaces it."""
        try:
            return _token_in(Path(user["tokenFile"]))
        except OSError:
            if "token" in user:
                return header
            raise

    from_file()
    return Login(from_file, *pair)


def tls_context(cluster: Json, login: Login) -> ssl.SSLContext:
    with _as_file(_pem(cluster, "certificate-authority")) as authority:
        context = ssl.create_default_context(cafile=authority)
    # Python 3.13 turns on a strictness that the CAs of older clusters fail and kubectl lacks.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if cluster.get("insecure-skip-tls-verify") is True:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)  # the kubeconfig asks for it
    with _as_file(login.certificate) as certificate, _as_file(login.key) as key:
        if certificate:
            context.load_cert_chain(certificate, key, password="")  # it would ask for one
    return context


def authority_data(cluster: Json) -> str:
    """In base64, or empty."""
    pem = _pem(cluster, "certificate-authority") or b""
    return base64.b64encode(pem.read_bytes() if isinstance(pem, Path) else pem).decode()


def _token_in(path: Path) -> str:
    if token := path.read_text(encoding="utf-8-sig", errors="replace").strip():
        return f"Bearer {token}"
    raise LoginError(f"the token file {path} is empty", "Put the token in it")


def _pem(settings: Json, key: str) -> Pem | None:
    if f"{key}-data" in settings:
        try:
            return base64.b64decode(str(settings[f"{key}-data"]))
        except ValueError:
            raise LoginError(f"its {key}-data is not base64") from None
    if key in settings and not Path(settings[key]).exists():
        raise LoginError(f"its {key}, {settings[key]}, does not exist")
    return Path(settings[key]) if key in settings else None


@contextmanager
def _as_file(pem: Pem | None) -> Iterator[Path | None]:
    if not isinstance(pem, bytes):
        yield pem
        return
    with tempfile.TemporaryDirectory() as private:
        (file := Path(private, "pem")).write_bytes(pem)
        yield file
