"""Holds `recommend` against the real API server, controllers and scheduler, for many clusters at once."""

import json
import shlex
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from exporter.kube.client import Api
from tests.support.agent import throttlescope
from tests.support.oracle import manifests
from tests.support.oracle.kubelet import Kubelet
from tests.support.oracle.live import PATIENCE_SECONDS, LiveCluster
from tests.support.oracle.past import WINDOW_SECONDS, history_of
from tests.support.oracle.seeded import seeded_cluster
from tests.support.oracle.trial import try_plan
from tests.support.waiting import eventually
from tests.support.writer import RefusedError, Writer


class Oracle:
    """Leaves nothing in the API server once its `with` block has ended."""

    def __init__(self, kubeconfig, *, all_at_once=False, pause=None):
        """`pause` is told where to look, before a plan is applied and after."""
        self._kubeconfig, self._all_at_once = str(kubeconfig), all_at_once
        self._pause = pause or (lambda _: None)
        self._writer, self._suffix = Writer(Api(self._kubeconfig)), uuid.uuid4().hex[:4]

    def __enter__(self):
        self._delete_classes()  # of a run that was killed
        for plural, manifest in manifests.CLASSES.items():
            self._writer.send("POST", plural, manifest)
        return self

    def __exit__(self, *_):
        def are_gone():
            names = (each["metadata"]["name"] for each in self._writer.items("namespaces"))
            return not any(name.startswith("seed-") and name.endswith(self._suffix) for name in names)

        self._delete_classes()
        eventually(are_gone, PATIENCE_SECONDS, 0.5)

    def judge(self, seeds):
        """A verdict for each seed, all from one plan."""
        with self._running(seeds) as (clusters, for_each):
            plan = self._plan(clusters)

            def try_own_plan(live):
                own = [each for each in plan if each["namespace"] == live.namespace]
                return try_plan(live, own, all_at_once=self._all_at_once)

            verdicts = for_each(try_own_plan)
            self._pause("The plan was applied.")
            return verdicts

    @contextmanager
    def _running(self, seeds):
        """Yields the clusters, and a function that works on all of them, each in its own thread."""
        namespaces = {seed: f"seed-{seed}-{self._suffix}" for seed in seeds}
        kubelet = Kubelet(Api(self._kubeconfig), namespaces.values())
        clusters = [
            LiveCluster(seeded_cluster(seed), namespace, Api(self._kubeconfig), kubelet)
            for seed, namespace in namespaces.items()
        ]

        def for_each(work):
            def naming_the_seed(live):
                try:
                    return work(live)
                except Exception as error:
                    error.add_note(f"in the cluster of seed {live.cluster.seed}")
                    raise

            return list(threads.map(naming_the_seed, clusters))

        try:
            # The kubelet stops first, which ends the waiting of all threads if one has failed.
            with ThreadPoolExecutor(len(clusters)) as threads, kubelet:
                for_each(LiveCluster.create)
                yield clusters, for_each
        finally:
            with ThreadPoolExecutor(8) as cleaners:
                list(cleaners.map(LiveCluster.delete, clusters))

    def _plan(self, clusters):
        history = history_of(clusters)
        with tempfile.TemporaryDirectory() as folder, history.served(Path(folder)) as prometheus:
            arguments = ["recommend", f"--prometheus={prometheus.url}", f"--kubeconfig={self._kubeconfig}"]
            arguments += [f"--end={history.end}", f"--window={WINDOW_SECONDS}s"]
            namespaces = ", ".join(live.namespace for live in clusters)
            self._pause(f"In {namespaces}, the plan will be that of\n  throttlescope {shlex.join(arguments)}")
            done = throttlescope(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["workloads"]

    def _delete_classes(self):
        for plural, manifest in manifests.CLASSES.items():
            with suppress(RefusedError):
                self._writer.send("DELETE", plural, {}, manifest["metadata"]["name"])
