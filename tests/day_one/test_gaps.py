"""Histories in which some of a container's time is missing, left out, or under another name."""

import pytest

from tests.day_one.shop import DAY, a_day, app, deployed, owned
from tests.support.history import HOUR, container
from tests.support.kubelet import Counted, Kubelet

pytestmark = pytest.mark.slow


class Changed:
    """Writes into a history with some scrapes missing, or with some labels dropped."""

    def __init__(self, history, of, missed=(0, 0), dropped=()):
        self.seconds, self._history, self._of = history.seconds, history, of
        self._missed, self._dropped = missed, dropped

    def add(self, name, labels, value, life):
        if self._of not in name:
            self._history.add(name, labels, value, life)
        elif not (self._dropped and labels.get("image") == "pause"):
            kept = {label: text for label, text in labels.items() if label not in self._dropped}
            self._history.add(name, kept, value, life, self._missed)


def between(start, end, value, otherwise):
    return {0: otherwise, start: value, end: otherwise}


def full(start, end, **more):
    return {"app": Counted(between(start, end, 1, 0.1), between(start, end, 1, 0), **more)}


def pod(name, limit=1, **more):
    return deployed(name, app(0.8, limit), namespace=name, **more)


def add_full_ones(kubelet):
    kubelet.pod(pod("unready"), full(6 * HOUR, 10 * HOUR), ready=between(6 * HOUR + 120, 10 * HOUR, 0, 1))
    kubelet.pod(
        pod("looping"), full(6 * HOUR, 10 * HOUR, restarts=tuple(range(6 * HOUR, 10 * HOUR + 1, 300)))
    )
    kubelet.pod(pod("raised", template="6c4b8d7f9"), full(22 * HOUR, DAY), (0, 23 * HOUR))
    kubelet.pod(pod("raised", 1.5), {"app": Counted(0.1)}, (23 * HOUR, DAY))
    kubelet.pod(pod("scaled"), {"app": Counted(0.1)})
    for replica in range(1, 21):
        kubelet.pod(
            pod("scaled", replica=replica), {"app": Counted(1, 1)}, (replica * HOUR, replica * HOUR + 480)
        )
    kubelet.pod(pod("starting"), full(HOUR, HOUR + 420), (HOUR, DAY))


def add_missing_ones(history, kubelet):
    def changed(*arguments, **options):
        return Kubelet(Changed(history, *arguments, **options), {"cluster": "prod"})

    changed("container_cpu", (6 * HOUR, 12 * HOUR)).pod(pod("outage"), full(6 * HOUR, 12 * HOUR - 60))
    changed("container_cpu", (6 * HOUR, 12 * HOUR)).pod(pod("calm-outage"), {"app": Counted(0.1)})
    changed("_cfs_", (0, 23 * HOUR)).pod(pod("late"), {"app": Counted(0.1)})
    kubelet.pod(pod("unscraped"), {"app": Counted(0.1)})
    kubelet.listed(pod("unscraped", replica=1), (0, DAY - 900))
    kubelet.pod(pod("pending"), {"app": Counted(0.1)})
    kubelet.listed(pod("pending", replica=1), (0, DAY - 900), ready=0)
    kubelet.counted(pod("unlisted"), {"app": Counted(0.1)}, (0, DAY))
    kubelet.listed(pod("unlisted"), (0, DAY - 600))

    def database(name, uid, **more):
        return owned(f"{name}-0", "StatefulSet", name, app(0.8, 1), uid=uid, namespace=name, **more)

    unnamed = changed("container_cpu", dropped=("id", "name"))
    for uid, life in (("a", (0, HOUR)), ("b", (23 * HOUR, DAY))):
        unnamed.pod(database("no-id", uid), {"app": Counted(0.6, 0.5)}, life)
    for uid, life in (("a", (12 * HOUR, 17 * HOUR + 1800)), ("b", (17 * HOUR + 1860, DAY))):
        moved = database("moved", uid, nodeName=uid)
        kubelet.pod(moved, {"app": Counted(0.6, between(17 * HOUR, 18 * HOUR, 1, 0))}, life)


def add_partly_measured_ones(history, kubelet):
    def both(made, counted, life, agents_life, workload, **labels):
        kubelet.pod(made, {"app": counted}, life)
        labels["namespace"], name = made["metadata"]["namespace"], made["metadata"]["name"]
        if agents_life:
            history.pod(workload, {"app": container(0.3, 0.8, 1)}, name=name, labels=labels, life=agents_life)

    both(pod("minutes"), Counted(0.3, {0: 1, DAY - 420: 0}), None, (DAY - 360, DAY), "minutes")
    both(pod("young"), Counted(0.3, {0: 0.5, 21 * HOUR: 0}), (20 * HOUR, DAY), (21 * HOUR, DAY), "young")
    for number, start in enumerate(range(600, DAY - HOUR, 2 * HOUR)):
        job, life = f"cron-{(history.end - DAY + start) // 60}", (start, start + 480)
        run = owned(f"{job}-abcde", "Job", job, app(0.8, 1), namespace="cron")
        counted, seen = (Counted(1, 1), None) if number % 2 else (Counted(0.3), life)
        both(run, counted, life, seen, "cron", workload_kind="CronJob")
    history.scrape_seconds = 300
    seldom = Kubelet(history, {"cluster": "prod"}, scrapes=("seldom",))
    seldom.pod(pod("seldom", 2), {"app": Counted({0: 0.5, 12 * HOUR: 0.3})}, (7, DAY))
    history.scrape_seconds = 60
    own = {"name": pod("seldom")["metadata"]["name"], "labels": {"namespace": "seldom"}}
    history.pod("seldom", {"app": container(0.3, 0.8, 2)}, life=(14 * HOUR, DAY), **own)


@pytest.fixture(scope="module")
def history():
    history = a_day()
    kubelet = Kubelet(history, {"cluster": "prod"})
    add_full_ones(kubelet)
    add_missing_ones(history, kubelet)
    add_partly_measured_ones(history, kubelet)
    for name in ("one", "two"):
        Kubelet(history, {"cluster": "prod", "k8s_cluster": name}).pod(pod("twins"), {"app": Counted(0.1)})
    Kubelet(history).pod(pod("unlabelled"), {"app": Counted(0.1)})
    history.pod("unlabelled", {"app": container(0.1, 0.1)}, labels={"namespace": "unlabelled"})
    return history


def only(ask, command, name, *options):
    document = ask.document(command, "-n", name, *options)
    return document["workloads"][name]["containers"]["app"]


@pytest.mark.parametrize("name", ["unready", "looping", "raised", "scaled"])
def test_a_container_that_filled_its_limit_outside_the_steps_that_count_is_not_cut(ask, name):
    planned = only(ask, "recommend", name)
    assert (planned["recommended_request_cores"], planned["request_reason"]) == (0.8, "held_back")


def test_a_start_that_fills_the_limit_holds_no_cut_back(ask):
    assert only(ask, "recommend", "starting")["recommended_request_cores"] == 0.1


@pytest.mark.parametrize(
    ("name", "window", "usage", "most"),
    [
        ("outage", "1d", 0.325, 0.25),
        ("calm-outage", "1d", 0.1, 0),
        ("late", "1d", 0.1, 23 / 24),
        ("no-id", "1d", 0.6, 0.5),
        ("moved", "14d", 0.6, 1 / 12),
        ("young", "14d", 0.3, 0.5),
        ("minutes", "15m", 0.3, 8 / 9),
        ("cron", "1d", 0.65, 1),
    ],
)
def test_the_usage_and_the_bound_cover_all_of_its_time_once(ask, name, window, usage, most):
    reported = only(ask, "report", name, "--window", window)
    assert (reported["usage_cores"], reported["unmeasured"]["most_stall_ratio"]) == pytest.approx(
        (usage, most), rel=0.08
    )


@pytest.mark.parametrize(("name", "status"), [("unscraped", 1), ("unlisted", 1), ("pending", 0)])
def test_the_gate_minds_a_pod_that_ran_unseen_and_not_one_that_never_ran(ask, name, status):
    assert ask.run("report", "-n", name, "--max-stall=0.5").status == status


def test_a_kubelet_that_is_scraped_less_often_than_the_agents_still_counts(ask):
    assert only(ask, "recommend", "seldom")["recommended_request_cores"] == 0.5


@pytest.mark.parametrize(
    ("name", "said"),
    [("twins", "Pass --cluster-label k8s_cluster"), ("unlabelled", "the label cluster is only on")],
)
def test_cluster_labels_that_do_not_fit_get_a_warning(ask, name, said):
    assert said in " ".join(ask.document("recommend", "-n", name)["warnings"])


def test_counters_that_are_missing_for_a_time_are_not_called_throttling(ask):
    assert "no count of its throttled periods for 23 h" in only(ask, "recommend", "late")["reason"]
