"""The cluster's agents as one source, each reached by a port-forward of its own."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from multiprocessing.pool import ThreadPool

from exporter.analysis.counters.rates import IDLE_CORES
from exporter.analysis.model.curve import ENOUGH_SECONDS, Target
from exporter.api import listing
from exporter.api.containers import Entry, EntryOnNode, Listing, SourceName, Unanswered
from exporter.api.document import SamplingAccepted
from exporter.api.explain import Explanation
from exporter.errors import UserError
from exporter.httpclient import Credentials
from exporter.kube import discovery, lookup
from exporter.kube.client import Api
from exporter.kube.cluster import Cluster
from exporter.kube.discovery import PodPort
from exporter.kube.kinds import WorkloadName
from exporter.kube.lookup import ForbiddenError
from exporter.kube.model import Pod
from exporter.kube.surroundings import Surroundings
from exporter.sources.agent import AgentSource
from exporter.sources.cluster.entries import facts_of, replicas_of
from exporter.sources.cluster.forwarding import forwarded
from exporter.sources.cluster.overview import Overview, Wanted
from exporter.sources.source import Finding, Question
from exporter.workload.facts import workload_of
from exporter.workload.policy import Policy

AT_ONCE = 24  # each takes six descriptors, and macOS allows 256
_READ_SECONDS = 30
_HURRIED_READ_SECONDS = 10  # while other nodes wait for their turn
_SAMPLING_SECONDS = 60
POLL_SECONDS = 2
_ASK_FOR_ROLES = "Ask for that permission, which the chart's `userRoles` gives, or pass --prometheus URL"
_NO_ADVICE = "The samples do not show how low its limit could be. Run this command again while it is busy."
_NONE_AT_ALL = UserError("No agent runs in this cluster", "Install the Helm chart, or pass --agent-namespace")


class UnreachedError(UserError):
    """No agent that was needed could be asked."""


class AgentsSource:
    name: SourceName = "agents"
    settle_seconds = 90.0

    def __init__(
        self,
        api: Api,
        namespace: str | None,
        credentials: Credentials,
        say: Callable[[str], None],
        *,
        sample: bool,
    ) -> None:
        """`namespace` is the agents' own, if known. With `sample`, a healthy container is sampled too."""
        self._api, self._namespace = api, namespace
        self._credentials = replace(credentials, through_api_server=True)
        self._say, self._sample = say, sample
        self._agents: dict[str, PodPort] = {}
        self._last, self._target = Overview(0, []), Target()

    def overview(self, wanted: Wanted, target: Target | None, cluster: Cluster | None = None) -> Overview:
        """Without wanted pods, it asks every agent."""
        self._cluster = cluster
        running = [each.pod for each in wanted.pods or () if each.may_have_figures]
        try:
            answers = self._ask_all(self._nodes(wanted, running), target)
        except (ForbiddenError, discovery.HiddenError) as error:
            raise UnreachedError(error.cause, _ASK_FOR_ROLES) from None
        listings = {node: answer for node, answer in answers.items() if isinstance(answer, Listing)}
        failures = {node: answer for node, answer in answers.items() if isinstance(answer, UserError)}
        if not listings:
            first = next(iter(failures.values()), _NONE_AT_ALL)
            raise UnreachedError(first.cause, first.remedy)
        self._target = next(
            Target(each.target_delay_ratio, each.target_latency_seconds) for each in listings.values()
        )
        names = {(pod.namespace, pod.name) for pod in running}
        entries = [
            EntryOnNode(**vars(entry), node=node)
            for node, answer in listings.items()
            for entry in answer.containers
            if wanted.pods is None or (entry.namespace, entry.pod) in names
        ]
        silent = [
            Unanswered(node, [pod.name for pod in running if pod.node == node], f"{error.cause}.")
            for node, error in failures.items()
        ]
        self._last = Overview(
            at=time.time(),
            entries=listing.in_order(entries),
            pods={pod.name: pod for pod in running},
            unanswered=[*silent, *wanted.missing_from(entries, failures)],
            warnings=[
                f"Node {node}: {text}" for node, answer in listings.items() for text in answer.warnings
            ],
        )
        return self._last

    def find(self, question: Question) -> Finding:
        entry = self._entry(question.name)
        pod = self._last.pods[entry.pod or ""]
        name = WorkloadName("", entry.namespace or "", entry.workload or "", entry.workload_kind or "")
        around = self._cluster.around(name) if self._cluster else Surroundings()
        policy = Policy(question.target or self._target).of(pod, around)
        document = self._explanation(
            question._replace(target=policy.target if policy.target != self._target else question.target)
        )
        if self._owes_advice(document):
            document = replace(document, warnings=[*document.warnings, _NO_ADVICE])
        beside: list[Entry] = [
            each for each in self._last.entries if each.pod == pod.name and each is not entry
        ]
        if beside and policy.target != (question.target or self._target):  # an annotation has another one
            with self.agent_of(question.name) as agent:
                again = {each.target: each for each in agent.listing(policy.target).containers}
            beside = [again.get(each.target, each) for each in beside]
        containers = [facts_of(each, pod, policy.target, document.cpus) for each in (*beside, document)]
        workload = workload_of(containers, policy, around, replicas_of(self._last, around, name))
        return Finding(containers[-1], workload, document)

    def _entry(self, name: str) -> EntryOnNode:
        return next(each for each in self._last.entries if each.target == name)

    def _explanation(self, question: Question) -> Explanation:
        """Waits for samples where the answer needs them."""
        deadline, waited = time.monotonic() + _SAMPLING_SECONDS, False
        with self.agent_of(question.name) as agent:
            while True:
                document = agent.explain(question)
                if not self._needs_samples(document, question) or time.monotonic() > deadline:
                    return document
                try:
                    agent.ask(SamplingAccepted, "/api/v1/sample", {"target": question.name})
                except UserError as refusal:
                    self._say(f"The agent takes no more samples now. {refusal}")
                    return document
                if not waited:
                    self._say(f"Sampling {question.name}. This usually takes 15 to 30 s.")
                waited = True
                time.sleep(POLL_SECONDS)

    @contextmanager
    def agent_of(self, name: str) -> Iterator[AgentSource]:
        """Of an entry of the last overview."""
        with self._agent_on(self._entry(name).node or "") as agent:
            yield agent

    def _nodes(self, wanted: Wanted, running: Sequence[Pod]) -> list[str]:
        """Those to ask. It also finds their agents."""
        nodes = {pod.node for pod in running if pod.node}
        only = next(iter(nodes)) if len(nodes) == 1 else None
        self._agents = discovery.agents(
            self._api, self._namespace, wanted.namespace or self._api.namespace, only
        )
        if wanted.pods is None and self._agents:
            nodes = set(self._agents)
            with suppress(ForbiddenError):  # then a node without an agent goes unnoticed
                nodes.update(each["metadata"]["name"] for each in lookup.listed(self._api, "nodes", None))
        return sorted(nodes)

    def _needs_samples(self, document: Explanation, question: Question) -> bool:
        if document.status is None or document.cause == "contention" or document.status == "not_running":
            return False
        if document.status != "calm" and not document.starting:
            return document.action == "measure"
        if document.sampled_seconds < ENOUGH_SECONDS:
            return self._sample or bool(question.what_if)
        # An uneven load needs more samples for a recommendation. An idle one never gets any.
        return self._owes_advice(document) and (document.usage_cores or 0) >= IDLE_CORES

    def _owes_advice(self, document: Explanation) -> bool:
        return self._sample and document.status == "calm" and document.recommendation == "insufficient"

    def _ask_all(self, nodes: Sequence[str], target: Target | None) -> dict[str, Listing | UserError]:
        patience = _HURRIED_READ_SECONDS if len(nodes) > AT_ONCE else _READ_SECONDS

        def ask(node: str) -> Listing | UserError:
            try:
                with self._agent_on(node, patience) as agent:
                    return agent.listing(target)
            except ForbiddenError:
                raise  # the other nodes would only be refused too
            except UserError as error:
                return error

        with ThreadPool(min(AT_ONCE, len(nodes)) or 1) as pool:  # its threads do not hold up a Ctrl-C
            return dict(zip(nodes, pool.imap(ask, nodes), strict=True))

    @contextmanager
    def _agent_on(self, node: str, read_seconds: float = _READ_SECONDS) -> Iterator[AgentSource]:
        port = self._agents.get(node)
        if port is None:
            remedy = "Install the Helm chart, check its tolerations, or pass --agent-namespace"
            raise UserError(f"No agent runs on node {node}", remedy)
        if not port.running:
            remedy = f"See why with `kubectl describe pod {port.pod} -n {port.namespace}`"
            raise UserError(f"The agent on node {node} is not running", remedy)
        with forwarded(self._api, port, f"the agent on node {node}") as url:
            yield AgentSource(url, self._credentials, read_seconds)
