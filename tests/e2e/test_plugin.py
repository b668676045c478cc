"""From the alert to a confirmed fix, with kubectl on this machine and the agent on the lab's node."""

import json
import os
import re
import signal

import pytest
import yaml

from tests.deploy import chart
from tests.e2e import prometheus_pod as monitoring
from tests.e2e.release import NAMESPACE, PATIENCE
from tests.support.lab import Namespace
from tests.support.laptop import Laptop
from tests.support.objects import limit_range
from tests.support.pods import resources
from tests.support.waiting import eventually, eventually_passes

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module", autouse=True)
def pay(release):
    """A namespace with the workload `checkout`. It starts first, as its alert takes a while."""
    namespace, labels = Namespace(release.lab), {"app": "checkout"}
    app = {"name": "app", "image": "lab/busybox:1", "command": ["load", "1", "40", "1", "even", "86400"]}
    pod = {"terminationGracePeriodSeconds": 0, "containers": [app | {"resources": resources("20m", "100m")}]}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    namespace.create(
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "checkout"}, "spec": spec}
    )
    yield namespace
    release.lab.kubectl("delete", "namespace", namespace.name, "--wait=false")


@pytest.fixture
def developer(lab, lab_namespace, tmp_path_factory):
    """Gives a laptop whose account has the chart's roles with these values, for `shop` alone."""
    folder, applied = tmp_path_factory.mktemp("developer"), []

    def with_roles(**values):
        account = {"kind": "ServiceAccount", "name": "default", "namespace": lab_namespace.name}
        roles = {"create": True, "subjects": [account], "namespaces": ["shop"], **values}
        names = {"fullnameOverride": lab_namespace.name, "namespaceOverride": NAMESPACE}
        applied.append(chart.template({"userRoles": roles, **names}, "--show-only=templates/user-roles.yaml"))
        lab.kubectl("apply", "--filename=-", input=applied[-1])
        config = yaml.safe_load(lab.kubectl("config", "view", "--minify", "--flatten"))
        config["users"][0]["user"] = {"token": lab_namespace.kubectl("create", "token", "default").strip()}
        config["contexts"][0]["context"]["namespace"] = "shop"
        (folder / "kubeconfig").write_text(json.dumps(config))
        return Laptop(folder, folder / "kubeconfig")

    yield with_roles
    for manifests in applied:
        lab.kubectl("delete", "--ignore-not-found", "--filename=-", input=manifests)


def test_an_account_for_one_namespace_gets_its_answer_from_the_prometheus_pod(lab, release, developer, pay):
    with monitoring.prometheus_pod(lab, release.pod()):
        laptop = developer(
            agents=False, prometheus={"namespace": monitoring.NAMESPACE, "pods": [monitoring.POD]}
        )

        def answered():
            done = laptop.run("kubectl throttlescope explain deploy/bursty -o json")
            assert done.document["fix"]
            return done

        done = eventually_passes(answered, PATIENCE, every=3)
        assert (done.document["source"], done.document["workload"]) == ("prometheus", "bursty")
        listing = laptop.run("kubectl throttlescope top -o json")
        assert {each["namespace"] for each in listing.document["containers"]} == {"shop"}
        assert pay.name not in done.out + listing.out
        refusal = laptop.run(f"kubectl throttlescope explain deploy/checkout -n {pay.name}").failure
        assert f"lacks `list` on pods in namespace {pay.name}" in refusal


def test_each_failure_is_one_line(admin, developer, pay):
    def failure(laptop, arguments):
        return laptop.run(f"kubectl throttlescope explain {arguments} --series=cluster=none").failure

    assert "No agent runs on node" in failure(admin, "deploy/bursty -n shop --agent-namespace default")
    assert "Perhaps you mean deployment/bursty" in failure(admin, "deploy/burstie -n shop")
    pay.kubectl(
        "run", "unplaced", "--image=lab/busybox:1", '--overrides={"spec":{"nodeSelector":{"no":"node"}}}'
    )
    assert "Pod unplaced is not running (Pending)" in failure(admin, f"unplaced -n {pay.name}")
    # It may list the agents, but forward only to a pod that does not exist.
    laptop = developer(agents=False, prometheus={"namespace": NAMESPACE, "pods": ["none"]})
    assert f"on pods/portforward in namespace {NAMESPACE}" in failure(laptop, "deploy/bursty")


def test_the_agent_records_on_request_and_ctrl_c_leaves_nothing_behind(admin, tmp_path):
    trace = tmp_path / "trace.csv"
    record = f"kubectl throttlescope record deploy/bursty -n shop --seconds 2 -o {trace}"
    eventually(lambda: admin.run(record).status == 0, PATIENCE, every=5)
    assert "# workload: bursty\n" in trace.read_text()
    explain = "kubectl throttlescope explain sts/saturated -n shop"
    eventually(lambda: admin.run(f"{explain} -o json").document["cause"] != "none", PATIENCE, every=5)
    with admin.watching(f"{explain} --watch") as process:
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        with pytest.raises(ProcessLookupError):
            os.killpg(process.pid, 0)


def test_a_healthy_container_is_sampled_on_request(admin):
    command = "kubectl throttlescope explain pod/sidecar -n shop -o json"
    assert not eventually(lambda: admin.run(command).document, PATIENCE, every=3)["predictions"]
    found = eventually_passes(lambda: sampled(admin.run(f"{command} --sample").document), PATIENCE)
    assert (found["source"], found["cause"]) == ("agents", "none")


def sampled(document):
    assert document["sampled_seconds"] >= 8
    assert document["predictions"], [document[key] for key in ("status", "cause", "sampled_seconds")]
    return document


def test_the_alerts_command_gives_a_fix_that_is_safe_and_that_watch_confirms(admin, pay, prometheus):
    def annotated():
        alerts = (each for each in prometheus.api("alerts")["alerts"] if each["state"] == "firing")
        ours = (each for each in alerts if each["labels"].get("namespace") == pay.name)
        return next(
            (each["annotations"]["command"] for each in ours if "Stalled" in each["labels"]["alertname"]),
            None,
        )

    def printed(command):
        done = admin.run(command)
        assert "Raise the limit from 100m" in " ".join(done.out.split()), done
        return done.out, [line.strip() for line in done.out.splitlines() if line.startswith("  kubectl ")]

    command = eventually(annotated, PATIENCE, every=1)
    ceiling = limit_range(max={"cpu": "150m"})
    pay.create(ceiling | {"metadata": {"name": "bounds"}})
    text, commands = eventually_passes(lambda: printed(command), PATIENCE)
    assert ['"limits":{"cpu":"150m"}' in each for each in commands] == [True, True]
    assert "its maximum is 150m" in " ".join(text.split())
    pay.kubectl("delete", "limitrange/bounds")

    _, (resize, patch) = printed(command)
    with admin.watching(f"{command} --watch") as process:
        assert [admin.run(line).status for line in (resize, patch)] == [0, 0]
        result = process.communicate(timeout=PATIENCE)[0].rpartition("Result")[2]
        assert process.returncode == 0, result
    stalls = {when: float(percent) for when, percent in re.findall(r"(before|after) +\S+ +([\d.]+)%", result)}
    assert stalls["after"] < 5 < stalls["before"], result
    pay.kubectl("rollout", "status", "deployment/checkout", f"--timeout={PATIENCE}s")
