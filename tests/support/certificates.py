"""Certificates, passwords and a Secret's volume, for --web-config."""

import base64
import functools
import itertools
import ssl

import bcrypt
import trustme
import yaml

MUTUAL = {"client_auth_type": "RequireAndVerifyClientCert", "client_ca_file": "ca.crt"}
TLS = {"cert_file": "tls.crt", "key_file": "tls.key"}


def hashed(password, cost=4):
    """As htpasswd writes it."""
    return bcrypt.hashpw(password.encode(), bcrypt.gensalt(cost)).decode().replace("$2b$", "$2y$")


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


class Authority:
    def __init__(self):
        self.ca = trustme.CA()

    def issue(self, *names):
        """The files of a Secret, as cert-manager names them."""
        leaf = self.ca.issue_cert(*names)
        return {
            "tls.crt": b"".join(pem.bytes() for pem in leaf.cert_chain_pems).decode(),
            "tls.key": leaf.private_key_pem.bytes().decode(),
            "ca.crt": self.ca.cert_pem.bytes().decode(),
        }

    def client(self, name=None, issuer=None):
        """A context that trusts this authority, with a certificate for `name` if there is one."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.ca.configure_trust(context)
        if name:
            (issuer or self).ca.issue_cert(name).configure_cert(context)
        return context


@functools.cache
def loopback_tls():
    """A server's context for 127.0.0.1, and the fields by which a kubeconfig's cluster trusts it."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context, {"certificate-authority-data": base64.b64encode(authority.cert_pem.bytes()).decode()}


class SecretVolume:
    """Its files change together when a link is turned, as the kubelet does it."""

    def __init__(self, folder):
        self.folder, self.path, self.files = folder, folder / "web-config.yml", {}
        self._versions = itertools.count()
        folder.mkdir(exist_ok=True)

    def write(self, files=None, **config):
        self.files |= (files or {}) | ({self.path.name: yaml.safe_dump(config)} if config else {})
        version = self.folder / f"..{next(self._versions)}"
        version.mkdir()
        for name, text in self.files.items():
            (version / name).write_bytes(text if isinstance(text, bytes) else text.encode())
            if not (self.folder / name).is_symlink():
                (self.folder / name).symlink_to(f"..data/{name}")
        (self.folder / "..next").symlink_to(version.name)
        (self.folder / "..next").replace(self.folder / "..data")
        return self.path
