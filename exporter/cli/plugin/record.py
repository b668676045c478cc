"""`kubectl throttlescope record`."""

import click

from exporter.cli import options
from exporter.cli.plugin import options as kubectl
from exporter.cli.plugin.options import AgentOptions, ClusterOptions, PodOptions
from exporter.cli.record import output, trace_output


@click.command()
@kubectl.pods
@kubectl.cluster
@options.seconds(default=60)
@output
@kubectl.agents
def record(
    pods: PodOptions, cluster: ClusterOptions, seconds: float, output: str | None, agents: AgentOptions
) -> None:
    """Have the agent record a workload's worst replica, for `throttlescope explain --trace`.

    Ctrl-C keeps the samples so far.
    """
    from exporter.answers.workload import worst_entry
    from exporter.render.terminal import console
    from exporter.sources.cluster.access import in_one_namespace, wanted_pods
    from exporter.sources.recording import RequestedRecording

    pods.require_one(cluster)
    api, namespace = cluster.connect()
    wanted, source = (
        in_one_namespace(wanted_pods(api, namespace, pods.reference, pods.selector)),
        agents.source(api),
    )
    name = worst_entry(source.overview(wanted, None), wanted, pods.container).target
    with source.agent_of(name) as agent:
        # First, so that a refusal costs no earlier trace.
        recording = RequestedRecording(agent, name, seconds)
        with trace_output(output) as out:
            recording.copy(out, console.sampling)
