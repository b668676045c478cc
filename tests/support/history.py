"""Made-up history, as the agents would have written it, in a real Prometheus.

A value is a number, or a dict from the second at which it starts to the number. None gives no sample.
A counter's value is its rate. Seconds count from the history's start.
"""

import bisect
import subprocess
import time
from contextlib import contextmanager

from tests.support import prometheus as servers
from tests.support.programs import require

HOUR = 3600
_OF_OTHERS = ("kube_", "container_cpu_", "container_memory_", "container_spec_")
_LABELLED = {"cause": "cause", "recommendation_info": "state"}


class History:
    def __init__(self, seconds=HOUR, scrape_seconds=30, end=None):
        self.seconds, self.scrape_seconds = seconds, scrape_seconds
        self.end = end or int(time.time()) - 10
        self._series = []

    def add(self, name, labels, value, life=None, missed=(0, 0)):
        """A `life` is (first, last), and a counter starts again in each. `missed` has no scrapes."""
        lives = life if isinstance(life, list) else [life or (0, self.seconds)]
        phases = value if isinstance(value, dict) else {0: value}
        self._series.append((name, labels, phases, lives, missed, self.scrape_seconds))

    def pod(
        self,
        workload,
        containers,
        *,
        name=None,
        qos="Burstable",
        labels=None,
        info=None,
        life=None,
        missed=(0, 0),
        **figures,
    ):
        """`figures` are its own metrics. `labels` are on all its series, and `info` on `pod_info`."""
        of_pod = {"cluster": "prod", "node": "a", "namespace": "shop", "workload": workload}
        of_pod |= {"workload_kind": "Deployment", "pod": name or f"{workload}-1"} | (labels or {})
        of_pod = {label: value for label, value in of_pod.items() if value is not None}
        requests = [_last(each.get("request_cores")) for each in containers.values()]
        defaults = {"ready": 1, "reserved_cores": sum(filter(None, requests))}
        if requests and None not in requests:
            defaults["autoscaler_request_cores"] = sum(requests)
        self.add("pod_info", of_pod | {"qos": qos} | (info or {}), 1, life, missed)
        self._add_all("pod", of_pod, defaults | figures, life, missed)
        for container, own in containers.items():
            self._add_all(
                "container", of_pod | {"container": container}, {"info": {"role": "app"}} | own, life, missed
            )

    def node(self, name, allocatable, reserved, used, cluster="prod", life=None):
        figures = {"allocatable_cores": allocatable, "reserved_cores": reserved, "busy_seconds_total": used}
        for figure, value in figures.items():
            self.add(f"node_{figure}", {"cluster": cluster, "node": name}, value, life)
        self.add("agent_target_delay_ratio", {"cluster": cluster, "node": name}, 0.05, life)

    def lines(self):
        """In the OpenMetrics format."""
        for name, labels, phases, lives, missed, interval in self._series:
            quoted = (
                f'{key}="{text}"' for key, text in ((k, v.replace('"', '\\"')) for k, v in labels.items())
            )
            prefix = "" if name.startswith(_OF_OTHERS) else "throttlescope_"
            series, starts = f"{prefix}{name}{{{','.join(quoted)}}}", sorted(phases)
            is_counter, origin = name.endswith("_total"), self.end - self.seconds
            for first, last in lives:
                total = 0.0
                for at in range(first, last + 1, interval):
                    index = bisect.bisect(starts, at)
                    value = phases[starts[index - 1]] if index else None
                    if value is not None and not missed[0] <= at < missed[1]:
                        yield f"{series} {total if is_counter else value:.12g} {origin + at}\n"
                    total += (value or 0) * interval

    @contextmanager
    def served(self, folder, *flags):
        """Yields a Prometheus that holds it."""
        require("prometheus")
        text = folder / "history.txt"
        with text.open("w") as file:
            file.writelines(self.lines())
            file.write("# EOF\n")
        # promtool reads the whole file once for each block, so they are as long as it allows.
        backfill = [
            require("promtool"),
            "tsdb",
            "create-blocks-from",
            "openmetrics",
            "--max-block-duration=999h",
        ]
        subprocess.run([*backfill, text, folder / "data"], check=True, stdout=subprocess.DEVNULL)
        text.unlink()
        flags = [f"--storage.tsdb.path={folder / 'data'}", "--storage.tsdb.retention.time=1y", *flags]
        with servers.serving(folder, "prometheus", {}, *flags) as address:
            yield servers.Prometheus(f"http://{address}")

    def _add_all(self, level, labels, figures, *when):
        for figure, value in figures.items():
            if figure == "info":
                self.add(f"{level}_info", labels | value, 1, *when)
            elif figure in _LABELLED:
                phases = value if isinstance(value, dict) else {0: value}
                for word in set(phases.values()) - {None}:
                    present = {at: 1 if each == word else None for at, each in phases.items()}
                    self.add(f"{level}_{figure}", labels | {_LABELLED[figure]: word}, present, *when)
            elif figure == "curve":
                for factor, ratio in value.items():
                    self.add(
                        f"{level}_predicted_stall_ratio", labels | {"limit_factor": factor}, ratio, *when
                    )
            elif figure == "evidence":
                for (name, cores), rates in _evidence_rates(value).items():
                    self.add(f"{level}_{name}", labels | ({"cores": cores} if cores else {}), rates, *when)
            else:
                self.add(f"{level}_{figure}", labels, value, *when)


def container(usage, request=None, limit=None, stall=0, cause=None, needs=None, state="estimate", **more):
    """`needs` is the recommended limit. `evidence=` takes the counts that one minute adds, also by second."""
    figures = {"usage_seconds_total": usage, "stalled_seconds_total": stall, "cause": cause}
    figures |= {"request_cores": request, "limit_cores": limit, "quota_cores": limit}
    if needs:
        states = {at: cores and state for at, cores in needs.items()} if isinstance(needs, dict) else state
        figures |= {"recommended_limit_cores": needs, "recommendation_info": states}
    if needs or "evidence" in more:
        figures["sampled_seconds_total"] = 0.1
    return {name: value for name, value in (figures | more).items() if value is not None}


def _last(value):
    return value[max(value)] if isinstance(value, dict) else value


def _evidence_rates(counts):
    phases = counts if isinstance(counts, dict) else {0: counts}
    rates = {(name, cores): dict.fromkeys(phases, 0) for each in phases.values() for name, cores, _ in each}
    for at, each in phases.items():
        for name, cores, value in each:
            rates[name, cores][at] = value / 60
    return rates
