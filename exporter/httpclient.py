"""The one set-up of HTTP, for asking an agent or Prometheus."""

import codecs
import re
import ssl
from dataclasses import dataclass
from urllib.parse import unquote

import urllib3

from exporter import __version__
from exporter.errors import UserError

_CONNECT_SECONDS = 10
_MOST_SECRET_BYTES = 64 << 10


@dataclass(frozen=True)
class Credentials:
    """What the user gave to trust the server, and to be let in. A password may also be in the address."""

    token_file: str | None = None
    ca_file: str | None = None
    headers: tuple[tuple[str, str], ...] = ()
    tls_server_name: str | None = None
    client_cert: str | None = None
    client_key: str | None = None
    username: str | None = None
    password_file: str | None = None
    # A port-forward reaches the named pod for certain, so without a CA file any certificate will do.
    through_api_server: bool = False
    option_prefix: str = "--"  # of the options that gave these, for messages


class NoAnswerError(Exception):
    """The reason in a few words. The caller knows whom it asked, and so the remedy."""

    def __init__(self, reason: str, *, timed_out: bool = False) -> None:
        super().__init__(reason)
        self.timed_out = timed_out


class HttpClient:
    """It follows no redirect and uses no proxy, as either could carry a secret to another host."""

    def __init__(
        self,
        url: str,
        credentials: Credentials,
        *,
        option: str,
        read_seconds: float,
        retries: urllib3.Retry | bool = False,
    ) -> None:
        """`option` is the one that gave the address."""
        address = _parse(url, option)
        self.url = address._replace(auth=None, query=None, fragment=None).url.rstrip("/")  # fit to be shown
        self._prefix = credentials.option_prefix
        self.headers = urllib3.HTTPHeaderDict(
            urllib3.make_headers(
                accept_encoding=["gzip"],
                user_agent=f"throttlescope/{__version__}",
                basic_auth=_login(credentials, unquote(address.auth or "")),
                basic_auth_encoding="utf-8",
            )
        )
        if credentials.token_file:
            self.headers["Authorization"] = f"Bearer {_token(credentials.token_file, self._prefix)}"
        self.headers.update(credentials.headers)
        uses_tls = address.scheme == "https" or credentials.ca_file or credentials.client_cert
        tls = _tls(credentials) if uses_tls else None
        if tls and tls.verify_mode == ssl.CERT_NONE:
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        self._pool = urllib3.PoolManager(
            headers=self.headers,
            ssl_context=tls,
            cert_reqs=tls and tls.verify_mode,
            server_hostname=credentials.tls_server_name,
            retries=retries,
            timeout=urllib3.Timeout(None, _CONNECT_SECONDS, read_seconds),
        )

    def ask(self, path: str, fields: dict[str, str], method: str = "GET") -> urllib3.BaseHTTPResponse:
        """The whole answer, whatever its status. A POST sends the fields as a form."""
        try:
            if method == "GET":
                return self._pool.request_encode_url(method, self.url + path, fields)
            return self._pool.request_encode_body(method, self.url + path, fields, encode_multipart=False)
        except urllib3.exceptions.SSLError as error:
            reason = getattr(error.args[0], "verify_message", None) or getattr(error.args[0], "reason", error)
            remedy = _tls_remedy(str(reason), self._prefix)
            raise UserError(f"Cannot open a trusted TLS connection to {self.url}: {reason}", remedy) from None
        except urllib3.exceptions.ReadTimeoutError:
            raise NoAnswerError("it did not answer in time", timed_out=True) from None
        except urllib3.exceptions.HTTPError as error:
            raise NoAnswerError(getattr(error.__cause__, "strerror", None) or type(error).__name__) from None


def _parse(url: str, option: str) -> urllib3.util.Url:
    try:
        address = urllib3.util.parse_url(url if "://" in url else f"http://{url}")
    except ValueError:
        address = urllib3.util.Url()
    if address.scheme not in ("http", "https") or not address.host:
        # The address is not quoted, as it may hold a password.
        raise UserError(f"{option} is not an HTTP address", "Write it as http://HOST:PORT")
    return address


def _login(credentials: Credentials, in_address: str) -> str:
    """USER:PASSWORD, or empty."""
    prefix = credentials.option_prefix
    if not (credentials.username or credentials.password_file):
        return in_address
    if not (credentials.username and credentials.password_file):
        raise UserError(
            "Basic authentication needs a user name and a password",
            f"Pass {prefix}username and {prefix}password-file",
        )
    remedy = f"Pass {prefix}password-file a file that holds only the password"
    password = _read_secret("password", credentials.password_file, remedy).strip("\r\n")
    if not password or "\n" in password:
        raise UserError(f"The password file {credentials.password_file} does not hold one line", remedy)
    return f"{credentials.username}:{password}".encode(errors="replace").decode()


def _token(path: str, prefix: str) -> str:
    remedy = f"Pass {prefix}token-file a file that holds only the token"
    token = _read_secret("token", path, remedy).strip()
    if not (token and token.isascii() and token.isprintable()):
        raise UserError(f"The token file {path} is empty or holds more than one line of ASCII", remedy)
    return token


def _read_secret(kind: str, path: str, remedy: str) -> str:
    try:
        with open(path, "rb") as file:
            content = file.read(_MOST_SECRET_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read the {kind} file {path}: {error.strerror}", remedy) from None
    if len(content) > _MOST_SECRET_BYTES:
        raise UserError(f"The {kind} file {path} is larger than 64 KiB", remedy)
    from_powershell = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if from_powershell else "utf-8-sig", errors="replace")


def _tls(credentials: Credentials) -> ssl.SSLContext:
    prefix = credentials.option_prefix
    try:
        context = ssl.create_default_context(cafile=credentials.ca_file)
    except OSError as error:
        reason = "it holds no certificate" if isinstance(error, ssl.SSLError) else error.strerror
        cause = f"Cannot use the CA file {credentials.ca_file}: {reason}"
        raise UserError(cause, f"Pass {prefix}ca-file a PEM file") from None
    if credentials.through_api_server and not credentials.ca_file:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if credentials.client_cert or credentials.client_key:
        try:
            # Without a password, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(credentials.client_cert or "", credentials.client_key, password="")
        except OSError as error:
            reason = (
                "they are not a matching pair in PEM format"
                if isinstance(error, ssl.SSLError)
                else error.strerror
            )
            remedy = (
                f"Pass {prefix}client-cert a certificate, and {prefix}client-key its key without a password"
            )
            raise UserError(f"Cannot use the client certificate and its key: {reason}", remedy) from None
    return context


def _tls_remedy(reason: str, prefix: str) -> str:
    if "mismatch" in reason:
        return f"Pass {prefix}tls-server-name a name that is in its certificate"
    if re.search("ALERT.*(CERTIFICATE|UNKNOWN_CA|HANDSHAKE)", reason):
        return f"Pass {prefix}client-cert and {prefix}client-key a certificate that it trusts"
    return f"Pass {prefix}ca-file the certificate of the server's CA, or check that the server uses HTTPS"
