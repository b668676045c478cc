"""A recorded trace as a source."""

from exporter.analysis.assess import assess_samples
from exporter.analysis.model.curve import Target
from exporter.analysis.samples.evidence import Quotas
from exporter.kube.model import Container, Pod
from exporter.kube.surroundings import Surroundings
from exporter.sources.source import Finding
from exporter.trace.reading import Trace
from exporter.units import parse_cores
from exporter.workload.facts import Facts, Names, workload_of
from exporter.workload.policy import Policy


def find_in(trace: Trace, target: Target) -> Finding:
    """The names that it lacks are left for the user to fill in."""
    quotas, said = Quotas.of(trace.samples[-1]), trace.comments
    names = Names(said.get("target", "trace"), *map(said.get, Names._fields[1:]))
    own_limit = None if said.get("limit_source") == "pod" else quotas.own_cores
    assessment = assess_samples(trace.samples, target)
    container = Container(names.container or "CONTAINER", "app", _cores(said.get("request")), own_limit)
    pod = Pod(
        names.namespace or "",
        names.pod or "",
        names.workload or "NAME",
        names.workload_kind or "Deployment",
        (container,),
        said.get("qos", ""),
        workload_group=said.get("workload_group"),
        # A pod's quota that is not its own limit follows its containers' by itself.
        limit_cores=quotas.pod_cores if own_limit is None or assessment.cause == "shared_limit" else None,
    )
    facts = Facts(
        names=names,
        assessment=assessment,
        pod=pod,
        container=container,
        is_from_kubernetes=False,
        cpus=quotas.cpus,
        quota_cores=quotas.effective_cores,
        period_seconds=quotas.period_seconds if quotas.effective_cores else None,
    )
    return Finding(facts, workload_of([facts], Policy(target), Surroundings()))


def _cores(text: str | None) -> float | None:
    """Comments are for people too, so one that cannot be read is no error."""
    try:
        return parse_cores(text or "") or None
    except ValueError:
        return None
