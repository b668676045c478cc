"""The demo's plan under other names, for pages that need many workloads or odd ones."""

from dataclasses import replace
from functools import cache
from itertools import cycle

from exporter.analysis.model.curve import Target
from exporter.demo.plan import made_up_plan
from exporter.render.plan.document import document
from exporter.render.plan.page import page
from exporter.workload.policy import Policy


@cache
def example(limits="size"):
    return made_up_plan(Policy(Target(), limits))


def html_of(plan, charts, most=0):
    return page(document(plan, {}, {}), plan, charts, most)


def renamed(names):
    """A plan and its charts, with one workload for each (namespace, name)."""
    plan, charts = example()
    changes, pictures, verdicts, ways_back = [], {}, {}, {}

    def under(change, name):
        pod = replace(change.workload.pod, namespace=name.namespace, workload=name.workload)
        return replace(change, workload=replace(change.workload, name=name, pod=pod))

    for (namespace, workload), change in zip(names, cycle(plan.changes)):
        old = change.workload.name
        new = old._replace(namespace=namespace, workload=workload)
        changes.append(under(change, new))
        pictures[new, "app"], verdicts[new] = charts[old, "app"], plan.verdicts.get(old, {})
        if old in plan.ways_back:
            ways_back[new] = under(plan.ways_back[old], new)
    return plan._replace(changes=changes, verdicts=verdicts, ways_back=ways_back), pictures
