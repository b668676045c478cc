"""The documents of `top` and `explain`, made in this process."""

from exporter.analysis.model.curve import Target
from exporter.answers.container import explain
from exporter.sources.snapshot import SnapshotSource
from exporter.sources.source import Question
from exporter.sources.trace import find_in
from exporter.trace.reading import Trace


def _source(agent):
    return SnapshotSource(agent.snapshot, "due" if agent.sampler else "off")


def explained(agent, name=None, target=None, what_if=()):
    """Without a name, of the node's first container."""
    name = name or agent.snapshot.container_rows[0].identity.target
    question = Question(name, target, what_if)
    return explain(_source(agent).find(question), question)


def listed(agent, target=None):
    return _source(agent).listing(target).containers


def of_samples(samples, what_if=(), target=None, **comments):
    return explain(find_in(Trace(samples, comments), target or Target()), Question("", target, what_if))


def notes(document):
    return {note.topic: note.text for note in document.notes}
