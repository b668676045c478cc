"""The chart with a web configuration from a Secret, under a real Prometheus."""

import json
import ssl
import time
import urllib.error
import urllib.request

import pytest
import yaml

from tests.e2e.release import NAME, PATIENCE, Release
from tests.support import prometheus as servers
from tests.support.certificates import MUTUAL, TLS, Authority, basic, hashed
from tests.support.waiting import eventually, eventually_passes

pytestmark = pytest.mark.lab

AUTHORITY = Authority()
SECRET = "web"


class ProtectedRelease(Release):
    def store(self, passwords):
        """A new certificate and these users. Returns the certificate."""
        users = {user: hashed(password) for user, password in passwords.items()}
        files = AUTHORITY.issue("127.0.0.1")
        files["web-config.yml"] = yaml.safe_dump(
            {"tls_server_config": TLS | MUTUAL, "basic_auth_users": users}
        )
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": SECRET}, "stringData": files}
        self.lab.kubectl("--namespace", self.name, "apply", "--filename=-", input=json.dumps(secret))
        return files["tls.crt"]

    def status(self, path, *, certificate=None, login=None):
        headers = {"Authorization": basic(*login)} if login else {}
        request = urllib.request.Request(f"https://{self.address}{path}", headers=headers)
        try:
            answer = urllib.request.urlopen(request, timeout=60, context=AUTHORITY.client(certificate))
        except urllib.error.HTTPError as refusal:
            answer = refusal
        with answer:
            answer.read()
        return answer.status

    def scrape(self):
        """What tells that the port-forward is up."""
        return self.status("/healthz") == 200


@pytest.fixture(scope="module")
def protected(lab_node):
    settings = f"--set=agent.samplerBudget=0m,webConfig.existingSecret={SECRET}"
    with ProtectedRelease(lab_node, f"{NAME}-tls").installed(settings) as release:
        release.store({"prometheus": "first"})
        release.await_rollout()  # so the kubelet's probes pass, without a certificate
        with release.forwarded():
            yield release


def scraper(release, folder):
    for name, text in AUTHORITY.issue("prometheus").items():
        (folder / name).write_text(text)
    config = release.scrape_config() | {"rule_files": []}
    config["scrape_configs"][0] |= {
        "scheme": "https",
        "scrape_interval": "8s",
        "tls_config": {"ca_file": "ca.crt", "cert_file": "tls.crt", "key_file": "tls.key"},
        "basic_auth": {"username": "prometheus", "password": "first"},
    }
    return servers.prometheus(folder, config)


def test_the_plugin_gets_in_with_a_certificate_and_a_password(protected, admin, tmp_path):
    for name, text in (AUTHORITY.issue("laptop") | {"right": "first", "wrong": "other"}).items():
        (tmp_path / name).write_text(text)
    files = {"ca-file": "ca.crt", "client-cert": "tls.crt", "client-key": "tls.key"}
    options = " ".join(f"--agent-{option}={tmp_path / name}" for option, name in files.items())
    command = (
        f"kubectl throttlescope explain sts/saturated -n shop --agent-namespace={protected.name} {options}"
        f" --agent-tls-server-name=127.0.0.1 --agent-username=prometheus --agent-password-file={tmp_path}"
    )

    def answered():
        found = admin.run(f"{command}/right -o json").document
        assert (found["source"], found["cause"]) == ("agents", "saturated")

    eventually_passes(answered, PATIENCE, every=3)
    assert "refused the password" in admin.run(f"{command}/wrong --series=cluster=none").failure


def test_prometheus_gets_in_strangers_do_not_and_a_rotation_loses_no_scrape(protected, tmp_path):
    first, second = ("prometheus", "first"), ("successor", "second")
    assert protected.status("/metrics", login=first) == 403
    assert protected.status("/metrics", certificate="prometheus") == 401
    assert protected.status("/metrics", certificate="prometheus", login=second) == 401
    assert protected.status("/metrics", certificate="prometheus", login=first) == 200

    with scraper(protected, tmp_path) as prometheus:
        eventually(lambda: prometheus.query("throttlescope_container_info"), PATIENCE, every=1)
        since = time.time()
        renewed = protected.store(dict([first, second]))
        # A change to the pod makes the kubelet update the volume now, and not within a minute.
        protected.kubectl("annotate", f"pod/{protected.pod()['metadata']['name']}", "rotated=yes")
        eventually(lambda: protected.status("/", certificate="a", login=second) == 200, PATIENCE, every=2)
        host, port = protected.address.split(":")
        assert ssl.get_server_certificate((host, int(port))) == renewed

        rotated = time.time()
        eventually(lambda: prometheus.query(f"timestamp(up) > {rotated}"), PATIENCE, every=1)
        ((_, lowest),) = prometheus.query(f"min_over_time(up[{int(time.time() - since) + 1}s])")
    assert lowest == 1
    assert protected.pod()["status"]["containerStatuses"][0]["restartCount"] == 0
