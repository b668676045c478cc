"""Completes names from the cluster. A failure offers nothing, as a message would spoil the prompt."""

import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import click

from exporter.errors import UserError
from exporter.kube.kinds import kind_of, parse_reference

if TYPE_CHECKING:
    from exporter.kube.client import Api

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def _completer(candidates: Callable[[click.Context, str], Iterable[str]]) -> Completer:
    @functools.wraps(candidates)
    def complete(context: click.Context, _: click.Parameter, unfinished: str) -> list[str]:
        try:
            return sorted({each for each in candidates(context, unfinished) if each.startswith(unfinished)})
        except (UserError, ValueError):
            return []

    return complete


def _kubeconfig(context: click.Context) -> str:
    from exporter.kube.kubeconfig import default_kubeconfig

    return context.params.get("kubeconfig") or default_kubeconfig()


def _connect(context: click.Context) -> tuple["Api", str]:
    from exporter.kube.client import Api

    api = Api(_kubeconfig(context), context.params.get("context"))
    api.retries = False  # a wait would freeze the prompt
    return api, context.params.get("namespace") or api.namespace


@_completer
def contexts(context: click.Context, _: str) -> Iterable[str]:
    from exporter.kube.kubeconfig import context_names

    return context_names(_kubeconfig(context))


@_completer
def namespaces(context: click.Context, _: str) -> Iterable[str]:
    from exporter.kube import lookup

    return (each["metadata"]["name"] for each in lookup.listed(_connect(context)[0], "namespaces", None))


@_completer
def workloads(context: click.Context, unfinished: str) -> Iterable[str]:
    """A kind is completed as it was typed: `deploy/` stays `deploy/`."""
    from exporter.kube import lookup

    typed, slash, _ = unfinished.partition("/")
    wanted = parse_reference(f"{typed}/x").kind if slash else None
    for found in lookup.pods_matching(*_connect(context)):
        pod, kind = found.pod, found.pod.workload_kind.lower()
        if not slash:
            yield from (pod.name, f"{kind_of(kind).short or kind}/{pod.workload}")
        elif wanted in ("pod", kind):
            yield f"{typed}/{pod.name if wanted == 'pod' else pod.workload}"


@_completer
def containers(context: click.Context, _: str) -> Iterable[str]:
    from exporter.kube import lookup

    # While an option lacks its value, the name is still among the words that are left over.
    words = context.params.get("words") or [word for word in context.args if not word.startswith("-")]
    pods = lookup.pods_of(*_connect(context), parse_reference("/".join(words)))
    return (container.name for found in pods for container in found.pod.containers)
