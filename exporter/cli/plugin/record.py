"""`kubectl throttlescope record`."""

import click

from exporter.cli import options
from exporter.cli.plugin import options as kubectl
from exporter.cli.plugin.options import AgentOptions, ClusterOptions
from exporter.cli.record import output, trace_output
from exporter.kube.kinds import KubectlName


@click.command()
@kubectl.pods
@kubectl.cluster
@options.seconds(default=60)
@output
@kubectl.agents
def record(
    reference: KubectlName | None,
    selector: str | None,
    container: str | None,
    cluster: ClusterOptions,
    seconds: float,
    output: str | None,
    agents: AgentOptions,
) -> None:
    """Have the agent record a workload's worst replica, for `throttlescope explain --trace`.

    Ctrl-C keeps the samples so far.
    """
    from exporter.answers.workload import worst_entry
    from exporter.render.terminal import console
    from exporter.sources.cluster.access import in_one_namespace, wanted_pods
    from exporter.sources.cluster.remote_recording import RequestedRecording

    kubectl.require_one(reference, selector, cluster)
    api, namespace = cluster.connect()
    wanted, source = in_one_namespace(wanted_pods(api, namespace, reference, selector)), agents.source(api)
    name = worst_entry(source.overview(wanted, None), wanted, container).target
    with source.agent_of(name) as agent:
        recording = RequestedRecording(
            agent, name, seconds
        )  # first, so that a refusal costs no earlier trace
        with trace_output(output) as out:
            recording.copy(out, console.sampling)
