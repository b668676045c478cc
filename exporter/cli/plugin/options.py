"""The options that follow kubectl's habits."""

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from exporter.cli import access, history
from exporter.cli.options import option
from exporter.cli.plugin import completion
from exporter.errors import UserError
from exporter.kube.kinds import KubectlName, parse_reference
from exporter.logs import printable

if TYPE_CHECKING:
    from exporter.httpclient import Credentials
    from exporter.kube.client import Api
    from exporter.sources.cluster.access import ClusterAccess
    from exporter.sources.cluster.from_agents import AgentsSource

Callback = Callable[..., None]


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


def cluster(command: Callback) -> Callback:
    """The command gets them as one `cluster`."""

    @option(
        "--namespace",
        "-n",
        type=history.namespace_name,
        metavar="NAME",
        shell_complete=completion.namespaces,
        help="In place of the context's namespace.",
    )
    @option("--all-namespaces", "-A", is_flag=True, help="Look in every namespace.")
    @option("--kubeconfig", metavar="FILE", help="In place of $KUBECONFIG or ~/.kube/config.")
    @option(
        "--context",
        metavar="NAME",
        shell_complete=completion.contexts,
        help="In place of the current context.",
    )
    @functools.wraps(command)
    def bundled(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in ClusterOptions.__dataclass_fields__}
        command(cluster=ClusterOptions(**given), **arguments)

    return bundled


def pods(command: Callback) -> Callback:
    """A name, -l and -c, which the command gets as `reference`, `selector` and `container`."""

    @click.argument("words", metavar="[POD | KIND/NAME]", nargs=-1, shell_complete=completion.workloads)
    @click.option("--selector", "-l", metavar="LABELS", help="Only pods with these labels: app=web,tier!=db.")
    @click.option(
        "--container", "-c", metavar="NAME", shell_complete=completion.containers, help="Only this container."
    )
    @functools.wraps(command)
    def bundled(words: tuple[str, ...], selector: str | None, **arguments: Any) -> None:
        if words and selector:
            raise click.UsageError("Pass either a name or --selector.")
        if selector and not selector.isascii():
            raise click.UsageError("A --selector holds only ASCII, such as app=web.")
        try:
            reference = parse_reference("/".join(words)) if words else None  # `deploy web` works too
        except ValueError as error:
            raise click.UsageError(f"{error}. The namespace goes in -n, and the container in -c.") from None
        command(reference=reference, selector=selector, **arguments)

    return bundled


@dataclass(frozen=True)
class AgentOptions:
    namespace: str | None
    credentials: "Credentials"

    def source(self, api: "Api", *, sample: bool = False) -> "AgentsSource":
        from exporter.sources.cluster.from_agents import AgentsSource

        return AgentsSource(api, self.namespace, self.credentials, say, sample=sample)


def agents(command: Callback) -> Callback:
    """The command gets them as one `agents`."""

    @option(
        "--agent-namespace",
        type=history.namespace_name,
        metavar="NAME",
        help="Where the agents run, if they are not found.",
    )
    @access.agent_credentials
    @functools.wraps(command)
    def bundled(agent_namespace: str | None, agent_credentials: "Credentials", **arguments: Any) -> None:
        command(agents=AgentOptions(agent_namespace, agent_credentials), **arguments)

    return bundled


def json_output(command: Callback) -> Callback:
    """`-o json` or `--json`, as `as_json`."""

    @click.option("--output", "-o", type=click.Choice(["json"]), help="Print JSON.")
    @option("--json", "as_json", is_flag=True, hidden=True)
    @functools.wraps(command)
    def bundled(output: str | None, as_json: bool, **arguments: Any) -> None:
        command(as_json=as_json or output == "json", **arguments)

    return bundled


prometheus = option(
    "--prometheus", metavar="URL", help="In place of the one that is found among the Services."
)


@dataclass(frozen=True)
class StoreOptions:
    url: str | None
    credentials: "Credentials"
    series: dict[str, str]
    cluster_label: str

    @contextmanager
    def opened(self, api: "Api", namespace: str | None) -> Iterator["ClusterAccess"]:
        from exporter.history.selection import Selection
        from exporter.sources.cluster.access import ClusterAccess

        selection = Selection(namespace, self.series, self.cluster_label)
        with ExitStack() as stack:
            yield ClusterAccess(api, stack, self.credentials, self.url, selection)


def store(command: Callback) -> Callback:
    """The options for Prometheus, which the command gets as one `store`."""

    @prometheus
    @option(
        "--series",
        type=history.label_values,
        metavar="LABEL=VALUE,...",
        help="Only these series, where Prometheus holds several clusters: cluster=prod.",
    )
    @history.cluster_label
    @access.credentials
    @functools.wraps(command)
    def bundled(**arguments: Any) -> None:
        url, credentials, series, label = map(
            arguments.pop, ("prometheus", "credentials", "series", "cluster_label")
        )
        command(store=StoreOptions(url, credentials, series or {}, label), **arguments)

    return bundled


def require_one(reference: KubectlName | None, selector: str | None, cluster: ClusterOptions) -> None:
    if not (reference or selector):
        raise click.UsageError("Name a workload or a pod, such as deploy/web, or pass --selector.")
    refuse_name_everywhere(reference, cluster)


def refuse_name_everywhere(reference: KubectlName | None, cluster: ClusterOptions) -> None:
    if reference and cluster.all_namespaces:
        raise click.UsageError("A name is looked up in one namespace: pass -n, or use -A with --selector.")


def say(text: str) -> None:
    click.echo(f"throttlescope: {printable(text)}", err=True)
