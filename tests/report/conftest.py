"""A real Prometheus that holds an hour of a made-up cluster."""

import json
import time
from collections import defaultdict

import pytest

from tests.support import prometheus as servers
from tests.support.agent import throttlescope
from tests.support.schemas import valid

HOUR, SCRAPE_SECONDS = 3600, 30
HOSTILE = 'x|<b>"`\x1b[31m'


class History:
    def __init__(self):
        self.end = int(time.time()) - 10
        self._lines = defaultdict(list)

    def add(self, name, labels, value, life=(0, HOUR)):
        """A counter's value is its rate."""
        escaped = {key: text.replace('"', '\\"') for key, text in labels.items()}
        series = (
            f"throttlescope_{name}{{" + ",".join(f'{key}="{text}"' for key, text in escaped.items()) + "}"
        )
        for at in range(life[0], life[1] + 1, SCRAPE_SECONDS):
            figure = value * (at - life[0]) if name.endswith("_total") else value
            self._lines[name].append(f"{series} {figure} {self.end - HOUR + at}")

    def pod(self, workload, containers, *, name=None, life=(0, HOUR), qos="Burstable", **figures):
        labels = {"namespace": "shop", "workload": workload, "workload_kind": "Deployment", "node": "a"}
        labels |= {"pod": name or f"{workload}-1", "cluster": "prod"} | figures.pop("labels", {})
        requests = [each.get("request_cores") for each in containers.values()]
        defaults = {"ready": 1, "reserved_cores": sum(filter(None, requests))}
        if requests and None not in requests:
            defaults["autoscaler_request_cores"] = sum(requests)
        self.add("pod_info", labels | {"qos": qos}, 1, life)
        for figure, value in (defaults | figures).items():
            self.add(f"pod_{figure}", labels, value, life)
        for container, own in containers.items():
            of = labels | {"container": container}
            self.add("container_info", of | own.get("info", {"role": "app"}), 1, life)
            for figure, value in own.items():
                if figure in ("cause", "recommendation_info"):
                    self.add(
                        f"container_{figure}",
                        of | {"cause" if figure == "cause" else "state": value},
                        1,
                        life,
                    )
                elif figure == "curve":
                    for factor, ratio in value.items():
                        self.add(
                            "container_predicted_stall_ratio", of | {"limit_factor": factor}, ratio, life
                        )
                elif figure != "info":
                    self.add(f"container_{figure}", of, value, life)

    def text(self):
        return "\n".join([*(line for lines in self._lines.values() for line in lines), "# EOF\n"])


def container(usage, request=None, limit=None, stall=0, cause=None, needs=None, state="estimate", **more):
    figures = {"usage_seconds_total": usage, "stalled_seconds_total": stall, "cause": cause}
    figures |= {"request_cores": request, "limit_cores": limit, "quota_cores": limit}
    if needs:
        figures |= {
            "recommended_limit_cores": needs,
            "recommendation_info": state,
            "sampled_seconds_total": 0.1,
        }
    return {name: value for name, value in (figures | more).items() if value is not None}


def made_up_cluster():
    history = History()
    pod = history.pod
    curve = {"1": 0.2, "1.5": 0.06, "2": 0.01, "4": 0}
    pod("web", {"app": container(0.305, 0.1, 0.5, 0.2, "bursts", 0.9, curve=curve)}, quota_cores=0.5)
    pod("uneven", {"app": container(0, 0.5)})
    pod("uneven", {"app": container(2, 1)}, name="uneven-2")
    pod("quiet", {"app": container(0.009, 0.1)})
    for name in ("db-1", "db-2"):
        pod("db", {"app": container(0.4, 0.5, 0.5, 0.1, "bursts", 1)}, name=name, qos="Guaranteed")
    pod("capped", {"app": container(0.5, 0.5, 0.5, 0.5, "saturated", 0.8, "at_least")})
    injected = {"role": "sidecar", "request_source": "injected"}
    pod("meshed", {"app": container(0.02, 0.025), "proxy": container(0, 0.1, 2, info=injected)})
    pod("diluted", {"app": container(0.45, 0.5, 0.5), "logs": container(0, 0.25)})
    pod("no-request", {"app": container(0.01, 0.05), "logs": container(0)})
    defaulted = {"role": "app", "request_source": "limitrange"}
    pod("defaulted", {"app": container(0, 0.1, info=defaulted)}, reserved_cores=0.35, overhead_cores=0.25)
    sharer = container(0.025, None, None, 0.9, "shared_limit", quota_cores=0.05)
    pod("shared", {"a": sharer, "b": sharer}, quota_cores=0.05, recommended_limit_cores=0.2)
    pod("sandboxed", {}, usage_seconds_total=0.1, stalled_seconds_total=0.3, quota_cores=0.1)
    pod("young", {"app": container(0.1, 0.1, 0.1, 0.8)}, life=(HOUR - 60, HOUR))
    pod("ended", {"app": container(0.1, 0.1, 0.1, 0.6)}, life=(600, 1200))
    for job in ("one", "two"):
        pod("twice", {"app": container(0.1, 0.1, 0.2, 0.05)}, labels={"job": job})
    pod(HOSTILE, {"app": container(0.1, 0.1, 0.2, 0.04)}, labels={"namespace": "odd"})
    pod("api", {"app": container(0.1, 0.1, 0.2, 0.01, "bursts", 0.4)}, labels={"namespace": "odd"})
    pod("web", {"app": container(0.1, 0.1)}, labels={"cluster": "staging"})
    history.add("agent_target_delay_ratio", {"cluster": "prod", "node": "a"}, 0.05)
    for node, reserved, used in (("a", 3.8, 0.4), ("b", 3.8, 3), ("c", 1, 0.1)):
        for name, value in {
            "allocatable_cores": 4,
            "reserved_cores": reserved,
            "busy_seconds_total": used,
        }.items():
            history.add(f"node_{name}", {"cluster": "prod", "node": node}, value)
    return history


@pytest.fixture(scope="session")
def run_report(tmp_path_factory):
    history = made_up_cluster()
    with servers.prometheus(tmp_path_factory.mktemp("history"), history=history.text()) as prometheus:
        end = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(history.end))

        def run(*options):
            return throttlescope("report", "--prometheus", prometheus.url, "--end", end, *options)

        yield run


@pytest.fixture(scope="session")
def report(run_report):
    """The JSON of the cluster `prod`, with its workloads by name."""

    def report(*options):
        done = run_report("--json", "--selector=cluster=prod", *options)
        assert done.returncode == 0, done.stderr
        document = valid("report", json.loads(done.stdout))
        return document | {
            "workloads": {workload["workload"]: workload for workload in document["workloads"]}
        }

    return report
