"""The answer about one container, where only its node or its trace is known."""

from exporter.advice.decide import decide
from exporter.api.explain import Explanation
from exporter.render.checks import without_a_cluster
from exporter.render.explanation import explanation
from exporter.render.fix import with_change
from exporter.sources.source import Finding, Question


def explain(finding: Finding, question: Question, *, dense: bool = False) -> Explanation:
    """`dense` gives enough predictions to draw."""
    (change,) = decide([finding.workload])
    document = explanation(finding.facts, question.what_if, dense=dense)
    unread = without_a_cluster("`kubectl throttlescope explain` checks them.")
    return with_change(document, finding.facts, change, unread if finding.facts.pod.namespace else {})
