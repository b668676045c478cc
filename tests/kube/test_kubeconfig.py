"""Kubeconfigs are read as kubectl reads them, or refused in a line that says why."""

import os

import pytest
import yaml

from exporter.errors import UserError
from exporter.kube.client import Api
from exporter.kube.kubeconfig import read_context

PODS = "/api/v1/pods"


def write(path, current=None, **contexts):
    """Each context has a cluster and a user of its own name."""
    config = {
        "current-context": current,
        "contexts": [{"name": n, "context": {"cluster": n, "user": n}} for n in contexts],
        "clusters": [{"name": n, "cluster": {"server": server}} for n, server in contexts.items()],
        "users": [{"name": n, "user": {"tokenFile": "token", "token": "", "exec": None}} for n in contexts],
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump(config))
    return str(path)


def test_the_first_file_that_sets_a_value_wins(tmp_path):
    (tmp_path / "empty").touch()
    files = [
        str(tmp_path / "missing"),
        str(tmp_path / "empty"),
        write(tmp_path / "a/config", "", prod="https://first"),
        "",
        write(tmp_path / "b/config", "prod", prod="https://second", test="https://test"),
        write(tmp_path / "c/config", "test"),
    ]
    current, other = (read_context(os.pathsep.join(files), name) for name in (None, "test"))
    assert (current.name, current.namespace, current.cluster) == (
        "prod",
        "default",
        {"server": "https://first"},
    )
    assert current.user == {"tokenFile": str(tmp_path / "a/token")}
    assert other.user == {"tokenFile": str(tmp_path / "b/token")}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_powershell_saves_it(tmp_path, encoding):
    path = tmp_path / "config"
    write(path, "prod", prod="https://first")
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert read_context(str(path), None).cluster == {"server": "https://first"}


@pytest.mark.parametrize(
    ("asked", "problem"), [(None, "no current context"), ("pord", "no context named pord")]
)
def test_a_missing_context_lists_the_choices(tmp_path, asked, problem):
    with pytest.raises(UserError, match=f"has {problem}. Pass --context.* one of: prod, test"):
        read_context(write(tmp_path / "config", prod="https://a", test="https://b"), asked)


def test_impersonation_is_sent(cluster):
    user = {"token": "t", "as": "dev", "as-groups": ["pay", "ops"], "as-user-extra": {"a.io/b": ["c"]}}
    Api(cluster.write_kubeconfig(user=user)).get(PODS)
    sent = cluster.requests[0].headers
    assert (sent["Authorization"], sent["Impersonate-User"]) == ("Bearer t", "dev")
    assert sent.getall("Impersonate-Group") == ["pay", "ops"]
    assert sent["Impersonate-Extra-a.io%2Fb"] == "c"


def test_a_list_is_read_to_its_last_page(cluster):
    cluster.put(*({"kind": "Pod", "metadata": {"name": f"web-{n}"}} for n in range(5)))
    assert len(list(Api(str(cluster.kubeconfig)).items(PODS, limit=2))) == 5
