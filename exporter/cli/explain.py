"""`explain`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from exporter.analysis.model.curve import Target
from exporter.cli import access, history, options
from exporter.cli.node import NodeOptions, node_options, open_reader
from exporter.cli.options import option
from exporter.logs import log
from exporter.units import parse_limits

if TYPE_CHECKING:
    from exporter.api.explain import Explanation
    from exporter.httpclient import Credentials

what_if = option(
    "--what-if",
    type=parse_limits,
    default="",
    metavar="CPU,…",
    help="Predict the stall at these CPU limits, such as 500m,1,none. `none` means no limit.",
)


@click.command()
@click.argument("name", metavar="[TARGET]", required=False)
@option(
    "--trace",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Explain a trace that `record` wrote, instead of a TARGET.",
)
@what_if
@options.seconds(20, "How many seconds to sample the container on this node.")
@options.target()
@options.as_json
@options.url
@history.prometheus(required=False)
@history.at
@history.moment_window
@history.selector
@history.cluster_label
@options.context
@access.credentials("Prometheus or the agent")
@node_options
def explain(
    node: NodeOptions,
    name: str | None,
    trace: Path | None,
    what_if: tuple[float | None, ...],
    seconds: float,
    target: Target | None,
    as_json: bool,
    url: str | None,
    prometheus: str | None,
    at: float | None,
    window: int | None,
    selector: dict[str, str] | None,
    cluster_label: str,
    context: str | None,
    credentials: "Credentials",
) -> None:
    """Explain why a container loses time, and print a fix.

    TARGET is NAMESPACE/POD/CONTAINER, or a cgroup's path. NAMESPACE/POD and NAMESPACE/WORKLOAD choose their
    worst container on the node. By default, the command samples that container on this node.

    With --prometheus, TARGET is NAMESPACE/WORKLOAD[/CONTAINER]. Add --kubeconfig to check the fix against
    the cluster.
    """
    from exporter.answers import container
    from exporter.render.terminal import console
    from exporter.sources.source import Question

    if bool(name) == bool(trace):
        raise click.UsageError("Name either a TARGET, such as shop/web-0/app, or --trace FILE.")
    prometheus_is_typed = (
        click.get_current_context().get_parameter_source("prometheus") == ParameterSource.COMMANDLINE
    )
    if prometheus_is_typed and (trace or url):
        raise click.UsageError("Pass only one of --prometheus, --url and --trace.")
    is_past = at is not None or window is not None
    if is_past and (trace or url or not prometheus):
        raise click.UsageError(
            "Only Prometheus knows the past: pass --at and --window with --prometheus URL."
        )
    if context and not (prometheus and node.kubeconfig):
        log.warning("--context has no effect without --prometheus and --kubeconfig.")
    question = Question(name or "", target, what_if)
    if trace:
        from exporter.sources.trace import find_in
        from exporter.trace.reading import read_trace

        document = container.explain(find_in(read_trace(trace), target or Target()), question)
    elif prometheus and (prometheus_is_typed or is_past):  # the variable alone is meant for `report`
        from exporter.answers.workload import WorkloadQuestion
        from exporter.history.selection import Selection
        from exporter.kube.client import Api
        from exporter.render.commands import kubectl_command
        from exporter.sources.cluster.from_prometheus import HistorySource
        from exporter.sources.cluster.overview import Wanted

        api = Api(node.kubeconfig, context) if node.kubeconfig else None
        asked = WorkloadQuestion(
            *Wanted.named(question.name), question, api, kubectl_command(node.kubeconfig, context)
        )
        selection = Selection(None, selector or {}, cluster_label)
        document = asked.answer(HistorySource(prometheus, credentials, selection, at, window))
    elif url:
        from exporter.sources.agent import AgentSource

        document = AgentSource(url, credentials).explain(question)
    else:
        from exporter.sources.node import NodeSource

        source = NodeSource(open_reader(node, target), seconds, console.sampling)
        document = container.explain(source.find(question), question)
    show(document, as_json=as_json)


def show(document: "Explanation", *, as_json: bool) -> None:
    from exporter.render.terminal import console, explain

    if as_json:
        options.print_json(document)
    else:
        explain.show(console.output(), document)
