"""The options that follow kubectl's habits."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import click

from exporter.cli import access, history
from exporter.cli.options import bundle, option, say
from exporter.cli.plugin import completion
from exporter.errors import UserError
from exporter.kube.kinds import parse_reference

if TYPE_CHECKING:
    from exporter.httpclient import Credentials
    from exporter.kube.client import Api
    from exporter.sources.cluster.access import ClusterAccess
    from exporter.sources.cluster.from_agents import AgentsSource


@dataclass(frozen=True)
class ClusterOptions:
    kubeconfig: str | None
    context: str | None
    namespace: str | None
    all_namespaces: bool

    @property
    def kubeconfig_files(self) -> str:
        from exporter.kube.kubeconfig import default_kubeconfig

        return self.kubeconfig or default_kubeconfig()

    def connect(self) -> tuple["Api", str | None]:
        """With the namespace to look at, where None is all."""
        from exporter.kube.client import Api

        api = Api(self.kubeconfig_files, self.context)
        try:
            own = history.namespace_name(self.namespace or api.namespace)
        except ValueError as error:
            raise UserError(f"In the kubeconfig, {error}", "Pass -n NAMESPACE") from None
        return api, None if self.all_namespaces else own


cluster = bundle(
    "cluster",
    ClusterOptions,
    option(
        "--namespace",
        "-n",
        type=history.namespace_name,
        metavar="NAME",
        shell_complete=completion.namespaces,
        help="Look in this namespace instead of the context's namespace.",
    ),
    option("--all-namespaces", "-A", is_flag=True, help="Look in every namespace."),
    option(
        "--kubeconfig", metavar="FILE", help="Use this kubeconfig instead of $KUBECONFIG or ~/.kube/config."
    ),
    option(
        "--context",
        metavar="NAME",
        shell_complete=completion.contexts,
        help="Use this context of the kubeconfig instead of the current context.",
    ),
)


class PodOptions:
    def __init__(self, words: tuple[str, ...], selector: str | None, container: str | None) -> None:
        if words and selector:
            raise click.UsageError("Pass either a name or --selector.")
        if selector and not selector.isascii():
            raise click.UsageError("A --selector may contain only ASCII, such as app=web.")
        try:
            self.reference = parse_reference("/".join(words)) if words else None  # `deploy web` works too
        except ValueError as error:
            raise click.UsageError(f"{error}. The namespace goes in -n, and the container in -c.") from None
        self.selector, self.container = selector, container

    def require_one(self, cluster: ClusterOptions) -> None:
        if not (self.reference or self.selector):
            raise click.UsageError("Name a workload or a pod, such as deploy/web, or pass --selector.")
        self.refuse_name_everywhere(cluster)

    def refuse_name_everywhere(self, cluster: ClusterOptions) -> None:
        if self.reference and cluster.all_namespaces:
            raise click.UsageError(
                "A name is looked up in one namespace: pass -n, or use -A with --selector."
            )


pods = bundle(
    "pods",
    PodOptions,
    click.argument("words", metavar="[POD | KIND/NAME]", nargs=-1, shell_complete=completion.workloads),
    click.option(
        "--selector", "-l", metavar="LABELS", help="Select pods by their labels, such as app=web,tier!=db."
    ),
    click.option(
        "--container",
        "-c",
        metavar="NAME",
        shell_complete=completion.containers,
        help="Look only at the container with this name.",
    ),
)


@dataclass(frozen=True)
class AgentOptions:
    agent_namespace: str | None
    agent_credentials: "Credentials"

    def source(self, api: "Api", *, sample: bool = False) -> "AgentsSource":
        from exporter.sources.cluster.from_agents import AgentsSource

        return AgentsSource(api, self.agent_namespace, self.agent_credentials, say, sample=sample)


agents = bundle(
    "agents",
    AgentOptions,
    option(
        "--agent-namespace",
        type=history.namespace_name,
        metavar="NAME",
        help="The namespace in which the agents run. Pass it if they are not found automatically.",
    ),
    access.agent_credentials,
)
json_output = bundle(
    "as_json",
    lambda output, as_json: as_json or output == "json",
    click.option("--output", "-o", type=click.Choice(["json"]), help="Print the result as JSON."),
    option("--json", "as_json", is_flag=True, hidden=True),
)
prometheus = option(
    "--prometheus",
    metavar="URL",
    help="The URL of Prometheus, such as http://localhost:9090. By default, the plugin looks for Prometheus "
    "among the cluster's Services.",
)


@dataclass(frozen=True)
class StoreOptions:
    prometheus: str | None
    credentials: "Credentials"
    series: dict[str, str] | None
    cluster_label: str

    @contextmanager
    def opened(self, api: "Api", namespace: str | None) -> Iterator["ClusterAccess"]:
        from exporter.history.selection import Selection
        from exporter.sources.cluster.access import ClusterAccess

        selection = Selection(namespace, self.series or {}, self.cluster_label)
        with ExitStack() as stack:
            yield ClusterAccess(api, stack, self.credentials, self.prometheus, selection)


store = bundle(
    "store",
    StoreOptions,
    prometheus,
    option(
        "--series",
        type=history.label_values,
        metavar="LABEL=VALUE,...",
        help="Use only the Prometheus series with these labels, such as cluster=prod. Pass it if Prometheus "
        "holds several clusters.",
    ),
    history.cluster_label,
    access.credentials("Prometheus"),
)
