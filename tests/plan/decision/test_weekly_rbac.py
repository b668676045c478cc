"""The weekly plan's role grants all that a plan reads, and nothing else."""

import base64
import re

import pytest
import yaml

from exporter.kube.kinds import KINDS
from tests.plan.decision.asking import given
from tests.support.lab import ROOT
from tests.support.objects import cpu, hpa
from tests.support.scenes import Container, Scene, Workload

pytestmark = pytest.mark.slow

WEEKLY = ROOT / "deploy" / "weekly"
_, ROLE, _ = yaml.safe_load_all((WEEKLY / "rbac.yaml").read_text())
GRANTS = {
    (group, resource, verb)
    for rule in ROLE["rules"]
    for group in rule["apiGroups"]
    for resource in rule["resources"]
    for verb in rule["verbs"]
}
# A bare pod has no other manifest, and no plan changes a Service.
OWNERS = sorted(KINDS.keys() - {"Pod", "Service"})
EVERY_KIND = Scene(
    [
        Workload("web" if kind == "Deployment" else kind.lower(), [Container(0.1, 1)], kind=kind)
        for kind in OWNERS
    ],
    others=(hpa("web", cpu(60), owner=("ScaledObject", "queue")),),
)
_REQUEST = re.compile(r"/(?:api|apis/([^/]+))/[^/]+(?:/namespaces/[^/]+)?/([^/]+)(/[^/]+)?")


def needed(request):
    group, resource, name = _REQUEST.fullmatch(request.path).groups()
    return group or "", resource, "get" if name else "list"


@pytest.fixture
def warnings(commands, cluster, tmp_path):
    cluster.groups = {group for group, _, _ in GRANTS}
    (folder := tmp_path / "apps").mkdir()

    def warnings(grants, *options):
        cluster.allows = lambda *_: needed(cluster.requests[-1]) in grants
        return commands.recommend("--write", folder, *options).warnings

    return warnings


@given(every_kind=EVERY_KIND)
@pytest.mark.parametrize("options", [(), ("-n", "shop")])
def test_the_role_is_enough(warnings, options):
    assert warnings(GRANTS, *options) == []


@given(every_kind=EVERY_KIND)
@pytest.mark.parametrize("grant", sorted(GRANTS), ids="-".join)
def test_each_grant_is_needed(warnings, grant):
    _, resource, verb = grant
    options = ("-n", "shop") if verb == "get" else ()
    assert f"grant `{verb}` on {resource}" in " ".join(warnings(GRANTS - {grant}, *options))


@given(every_kind=EVERY_KIND)
def test_the_kubeconfig_logs_in_with_the_pods_token(commands, cluster, tmp_path):
    (reached,) = yaml.safe_load(cluster.kubeconfig.read_text())["clusters"]
    (tmp_path / "ca.crt").write_bytes(base64.b64decode(reached["cluster"]["certificate-authority-data"]))
    (tmp_path / "token").write_text("of-the-pod")
    config = (WEEKLY / "kubeconfig.yaml").read_text()
    config = yaml.safe_load(config.replace("/var/run/secrets/kubernetes.io/serviceaccount", str(tmp_path)))
    config["clusters"][0]["cluster"]["server"] = cluster.server
    cluster.kubeconfig.write_text(yaml.dump(config))
    commands.recommend()
    assert {each.headers["Authorization"] for each in cluster.requests} == {"Bearer of-the-pod"}
