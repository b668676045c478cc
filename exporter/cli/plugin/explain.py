"""`kubectl throttlescope explain`."""

from dataclasses import replace
from typing import TYPE_CHECKING

import click

from exporter.analysis.model.curve import Target
from exporter.cli import history, options
from exporter.cli.explain import show, what_if
from exporter.cli.options import option
from exporter.cli.plugin import options as kubectl
from exporter.cli.plugin.options import AgentOptions, ClusterOptions, PodOptions, StoreOptions

if TYPE_CHECKING:
    from collections.abc import Iterator

    from exporter.api.explain import WatchReport

NOT_CONFIRMED = 3


@click.command()
@kubectl.pods
@kubectl.cluster
@kubectl.json_output
@option(
    "--watch",
    "-w",
    is_flag=True,
    help="After the explanation, wait until you apply a change, and then show whether it worked.",
)
@option(
    "--timeout",
    type=history.duration,
    default="15m",
    metavar="DURATION",
    help="Stop --watch after this time.",
)
@history.at
@history.moment_window
@option(
    "--sample",
    is_flag=True,
    help="Ask the agent to sample the container even if it is healthy, to see how low its limit could be.",
)
@what_if
@options.target(default=None)
@kubectl.store
@kubectl.agents
def explain(
    pods: PodOptions,
    cluster: ClusterOptions,
    as_json: bool,
    watch: bool,
    timeout: int,
    at: float | None,
    window: int | None,
    sample: bool,
    what_if: tuple[float | None, ...],
    target: Target | None,
    store: StoreOptions,
    agents: AgentOptions,
) -> None:
    """Explain why a workload loses time, and print a checked fix.

    Name a pod or a workload such as deploy/web, or pass --selector. The fix is checked against the cluster,
    but it is not applied.

    The figures come from the agents. They come from Prometheus if no agent answers, or if you pass --at or
    --window. With --watch, the exit status is 3 unless the command confirms that the stall has ended.
    """
    from exporter.answers.workload import WorkloadQuestion
    from exporter.render.commands import kubectl_command
    from exporter.sources.cluster.access import in_one_namespace, wanted_pods
    from exporter.sources.source import Question

    pods.require_one(cluster)
    is_past = at is not None or window is not None
    if is_past and (watch or sample):
        raise click.UsageError(
            "--watch and --sample are about the present, so they cannot be used with --at or --window."
        )
    api, namespace = cluster.connect()
    wanted = in_one_namespace(wanted_pods(api, namespace, pods.reference, pods.selector, past=is_past))
    printed = kubectl_command(cluster.kubeconfig, cluster.context)
    question = WorkloadQuestion(wanted, pods.container, Question("", target, what_if), api, printed)

    with store.opened(api, wanted.namespace) as sources:
        if not is_past:
            source, document, warnings = sources.ask(agents.source(api, sample=sample), question.answer)
        else:
            source = sources.history(at, window)
            document, warnings = question.answer(source), []
        show(replace(document, warnings=[*warnings, *document.warnings]), as_json=as_json)
        if watch:
            from exporter.answers.watch import watch_workload

            _report(watch_workload(sources, source, document, question, timeout), as_json=as_json)


def _report(states: "Iterator[WatchReport]", *, as_json: bool) -> None:
    from exporter.render.terminal import console, workload
    from exporter.render.terminal.console import Writer

    said = None
    for state in states:
        if state.summary != said and as_json:
            options.print_json(state)
        elif state.summary != said and state.state in ("waiting", "measuring"):
            options.say(state.summary)
        said = state.summary
    if not as_json:
        workload.progress(Writer(console.output()), state)
    if state.state != "confirmed":
        raise click.exceptions.Exit(NOT_CONFIRMED)
