"""The options of every command that reads history from Prometheus."""

import re
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import TYPE_CHECKING, Any

import click

from exporter.cli import access, options
from exporter.cli.options import Decorator, option

if TYPE_CHECKING:
    from exporter.analysis.model.curve import Target
    from exporter.history.workloads import WorkloadReader
    from exporter.httpclient import Credentials

_UNIT_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
_DURATION = re.compile(r"([0-9]{1,8}[wdhms])+")
_LABEL = r"[a-zA-Z_][a-zA-Z0-9_./-]*"
_TIMES = "19:02, 20m (ago) or 2026-03-01T14:00Z"
_TIME_HELP = f"Write it as {_TIMES}. A time without a zone is local."


def duration(text: str) -> int:
    if _DURATION.fullmatch(text):
        seconds = sum(int(count) * _UNIT_SECONDS[unit] for count, unit in re.findall(r"(\d+)(\D)", text))
        if 0 < seconds <= 366 * _UNIT_SECONDS["d"]:
            return seconds
    raise ValueError(f"{text!r} is not a duration of up to a year, such as 30m, 1h30m or 7d")


def moment(text: str, now: datetime | None = None) -> float:
    """Unix time. A time of day is the last such time. Without a zone, a time is local."""
    now = now or datetime.now()
    ago = text.removeprefix("now").removeprefix("-").removesuffix("ago").strip()
    try:
        if text == "now" or _DURATION.fullmatch(ago):
            return now.timestamp() - (duration(ago) if ago else 0)
        if re.fullmatch(r"[0-9]{9,10}(\.[0-9]+)?", text):
            return float(text)
        if match := re.fullmatch(r"([0-9]{1,2})(:[0-9]{2}.*)", text):
            clock = time.fromisoformat(match[1].zfill(2) + match[2])
            today = datetime.combine(datetime.fromtimestamp(now.timestamp(), clock.tzinfo), clock)
            return (today if today.timestamp() <= now.timestamp() else today - timedelta(days=1)).timestamp()
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError, OSError):
        raise ValueError(f"{text!r} is not a time such as {_TIMES}") from None


def label_values(text: str) -> dict[str, str]:
    pairs = [re.fullmatch(rf"({_LABEL})=([^=~\"].*)", pair) for pair in options.names(text)]
    if not all(pairs):
        raise ValueError(f"{text!r} is not LABEL=VALUE, such as cluster=prod or cluster=prod,label_team=web")
    if re.search("[\ud800-\udfff]", text):
        raise ValueError("it holds a byte that is not UTF-8")
    return {pair[1]: pair[2] for pair in pairs if pair}


def _label(text: str) -> str:
    if not re.fullmatch(_LABEL, text):
        raise ValueError(f"{text!r} is not the name of a label, such as cluster_id")
    return text


def namespace_name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", text):
        raise ValueError(f"{text!r} is not the name of a namespace")
    return text


def prometheus(*, required: bool = True) -> Decorator:
    help = "The URL of Prometheus or of a store with the same query API, such as http://localhost:9090."
    return option("--prometheus", required=required, metavar="URL", help=help)


end = option(
    "--end", type=moment, metavar="TIME", help=f"End the window at this time instead of now. {_TIME_HELP}"
)
at = option(
    "--at", type=moment, metavar="TIME", help=f"Ask Prometheus about this time in the past. {_TIME_HELP}"
)
# It has no variable, as THROTTLESCOPE_WINDOW is meant for `report` and `recommend`.
moment_window = click.option(
    "--window",
    type=duration,
    metavar="DURATION",
    help="Ask Prometheus, and use this much history before now or --at, such as 1h.  [default: 5m]",
)
namespace = option(
    "--namespace", "-n", type=namespace_name, metavar="NAME", help="Include only this namespace."
)
selector = option(
    "--selector",
    "-l",
    type=label_values,
    metavar="LABEL=VALUE,...",
    help="Use only the Prometheus series with these labels, such as cluster=prod. To select pods by a label "
    "that the agents export, write label_team=web.",
)
cluster_label = option(
    "--cluster-label",
    type=_label,
    default="cluster",
    metavar="NAME",
    help="The Prometheus label that holds the name of the cluster.",
)


@dataclass(frozen=True)
class HistoryOptions:
    prometheus: str
    credentials: "Credentials"
    window: int
    end: float | None
    namespace: str | None
    selector: dict[str, str] | None
    cluster_label: str
    kubeconfig: str | None
    context: str | None
    target: "Target | None"

    def open_reader(self, **policy: Any) -> "WorkloadReader":
        """Without a target, the agents' own holds."""
        from exporter.history.prometheus import Prometheus
        from exporter.history.reader import FleetReader
        from exporter.history.selection import Selection
        from exporter.history.workloads import WorkloadReader
        from exporter.kube.client import Api
        from exporter.kube.cluster import Cluster
        from exporter.workload.policy import Policy

        if self.context and not self.kubeconfig:
            raise click.UsageError("--context needs --kubeconfig.")
        api = Api(self.kubeconfig, self.context) if self.kubeconfig else None
        selection = Selection(self.namespace, self.selector or {}, self.cluster_label)
        fleet = FleetReader(Prometheus(self.prometheus, self.credentials, self.end), selection, self.window)
        fleet.require_series()
        cluster = Cluster(api, self.namespace, fleet.scope.end) if api else None
        return WorkloadReader(fleet, cluster, Policy(self.target or fleet.agents_target, **policy))


def source(default: str) -> Decorator:
    """With this default for the window."""
    window = option(
        "--window",
        type=duration,
        default=default,
        metavar="DURATION",
        help="How much history to use, such as 30m, 12h or 7d.",
    )
    of_series = prometheus(), window, end, namespace, selector, cluster_label
    kubeconfig = options.kubeconfig(
        "Read the cluster with this kubeconfig, to check changes against its HPAs, quotas and nodes."
    )
    of_cluster = kubeconfig, options.context, options.target(default=None), access.credentials("Prometheus")
    return options.bundle("source", HistoryOptions, *of_series, *of_cluster)
