"""`kubectl throttlescope record`."""

import click

from exporter.cli.plugin import options as kubectl
from exporter.cli.plugin.options import AgentOptions, ClusterOptions, PodOptions
from exporter.cli.record import output, seconds, trace_output


@click.command()
@kubectl.pods
@kubectl.cluster
@seconds
@output
@kubectl.agents
def record(
    pods: PodOptions, cluster: ClusterOptions, seconds: float, output: str | None, agents: AgentOptions
) -> None:
    """Record a trace of a workload's worst replica.

    The agent on that replica's node takes the samples, and `throttlescope explain --trace` reads the trace.
    If you stop early with Ctrl-C, the trace keeps the samples taken so far.
    """
    from exporter.answers.workload import worst_entry
    from exporter.render.terminal import console
    from exporter.sources.cluster.access import in_one_namespace, wanted_pods
    from exporter.sources.recording import RequestedRecording

    pods.require_one(cluster)
    api, namespace = cluster.connect()
    wanted = in_one_namespace(wanted_pods(api, namespace, pods.reference, pods.selector))
    source = agents.source(api)
    name = worst_entry(source.overview(wanted, None), wanted, pods.container).target
    with source.agent_of(name) as agent:
        # First, so that a refusal costs no earlier trace.
        recording = RequestedRecording(agent, name, seconds)
        with trace_output(output) as out:
            recording.copy(out, console.sampling)
