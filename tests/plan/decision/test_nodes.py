"""A planned pod fits a node that it may run on, and keeps its exclusive CPUs."""

import pytest

from tests.plan.decision.asking import alone, expecting, given, web
from tests.support.scenes import Container, Node, Scene, Workload

pytestmark = pytest.mark.slow

THROTTLED = Container(1, 2, 2, bursts=5)
STALLED_DB = Container(2, 2, 2.5, bursts=4)
SMALL = [Node(name, 3.5, cpus=8, labels={"pool": "small"}) for name in "ab"]
LOGS = Workload("logs", [Container(0.5, 0.5)], kind="DaemonSet")
TAINT = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}


def with_large_node(node=None, **pod):
    """`web` runs on a small node, where a DaemonSet leaves 3 cores. Both arguments are of a spec."""
    large = Node("large", labels={"pool": "large"}, spec=node or {})
    return Scene([LOGS, web(THROTTLED, node="a", spec=pod)], nodes=[*SMALL, large])


def required(operator, *pools):
    terms = [{"matchExpressions": [{"key": "pool", "operator": operator, "values": list(pools)}]}]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


@given(
    only_small_nodes=Scene([LOGS, web(THROTTLED)], nodes=SMALL),
    node_selector=with_large_node(nodeSelector={"pool": "small"}),
    affinity_in=with_large_node(affinity=required("In", "small")),
    affinity_not_in=with_large_node(affinity=required("NotIn", "large")),
    taint=with_large_node({"taints": [TAINT]}),
    other_toleration=with_large_node({"taints": [TAINT]}, tolerations=[TAINT | {"value": "no"}]),
    cordon=with_large_node({"unschedulable": True}),
)
def test_a_request_stops_at_the_room_beside_the_daemon_sets_of_a_node_that_it_may_run_on(ask):
    answer = ask()
    assert 2 < answer.request == answer.limit <= 3
    assert "node" in answer.reasons.lower()


@given(
    any_node=with_large_node(),
    affinity_for_both=with_large_node(affinity=required("In", "small", "large")),
    tolerated=with_large_node({"taints": [TAINT]}, tolerations=[{"key": "gpu", "operator": "Exists"}]),
    soft_taint=with_large_node({"taints": [TAINT | {"effect": "PreferNoSchedule"}]}),
)
def test_a_request_may_outgrow_its_node_if_a_larger_one_would_take_it(ask):
    assert ask().request > 4


@given(
    three_on_two_nodes=Scene([web(Container(3, 1), replicas=3)], nodes=[Node(name, 4, 4) for name in "ab"])
)
def test_a_raise_leaves_room_for_every_replica(commands):
    answer = commands.recommend()
    assert answer.request <= 2
    assert "Node" in answer.document["held_by"]


def beside_a_cron_job(small_cores):
    """Its next pod of one core can run only on the small node, where the scheduler may also put `web`."""
    job = Workload("job", [Container(1, 1)], kind="CronJob", life=(0, 600), spec={"nodeSelector": {"a": "b"}})
    nodes = [Node("small", small_cores, 8, labels={"a": "b"}), Node("large")]
    return Scene([web(Container(2.5, 0.5), node="large"), job], nodes=nodes)


@given(tight=beside_a_cron_job(3))
def test_a_raise_cannot_take_the_only_node_of_a_cron_job(commands):
    answer = commands.recommend()
    assert answer.request == 2
    assert "a later pod of 1000m needs" in answer.reasons


@given(roomy=beside_a_cron_job(4))
def test_a_raise_may_share_that_node(commands):
    assert commands.recommend().request == 2.5


def daemon_set(small_cores, *neighbours):
    """It uses 2.2 cores on two large nodes, and 50m on twenty others."""
    nodes = [
        Node("large-0"),
        Node("large-1"),
        *(Node(f"small-{n}", small_cores, small_cores) for n in range(20)),
    ]
    uneven = web(Container([2.2] * 2 + [0.05] * 20, 0.1), kind="DaemonSet")
    return Scene([uneven, *neighbours], nodes=nodes, scrape_seconds=60)


@given(
    small_nodes=daemon_set(2),
    one_full_node=daemon_set(4, Workload("db", [Container(3, 3)], kind="StatefulSet", node="small-7")),
)
def test_a_daemon_set_keeps_its_request_if_the_wanted_one_misses_a_node(ask):
    answer = ask()
    assert answer.changes == {}
    assert "differ" in answer.reasons


@given(roomy_nodes=daemon_set(16))
def test_a_daemon_set_gets_a_request_that_fits_every_node(ask):
    assert ask().request == 2.2


def rolling_together(tight_cores, db=STALLED_DB, roomy=1, **spec):
    """A DaemonSet holds a core on each node, and needs a higher limit. `db` gets two pods of two cores."""
    logs = Workload("logs", [Container(1, 1, 1.25, bursts=2)], kind="DaemonSet", spec=spec)
    nodes = [Node("tight", tight_cores, 16), *(Node(f"roomy-{n}", 15, 16) for n in range(roomy))]
    return Scene([logs, Workload("db", [db], kind="StatefulSet", replicas=2, node="roomy-0")], nodes=nodes)


def changed(commands):
    return [name for name in ("logs", "db") if commands.recommend(name=name).changes]


@expecting(
    the_daemon_set_first=(rolling_together(2.5), ("logs", "db")),
    a_cut_first=(rolling_together(2.5, db=Container(2, 3.5)), ("db", "logs")),
)
def test_no_pod_is_sent_into_the_gap_of_a_daemon_sets_rollout(commands, expected):
    first, waiting = expected
    assert changed(commands) == [first]
    assert "Node tight is nearly full" in commands.recommend(name=waiting).reasons
    assert commands.explain(name=waiting).changes


@given(
    room_for_both=rolling_together(3.5),
    too_small_even_so=rolling_together(1.5),
    a_better_node_for_each=rolling_together(2.5, roomy=2),
    would_evict=rolling_together(2.5, priorityClassName="system-node-critical"),
)
def test_otherwise_they_roll_out_together(commands):
    assert changed(commands) == ["logs", "db"]


def on_four_cores(**figures):
    return alone(Container(1, 4, 4, bursts=2.5, figures=figures))


@given(with_a_quota=on_four_cores(cpus=4), without_a_quota=on_four_cores(cpus=4, quota_cores=None))
def test_a_pod_on_exclusive_cpus_keeps_whole_cores(ask):
    answer = ask()
    assert answer.request == answer.limit
    assert answer.request in (3, 4)


@given(shared_cpus=on_four_cores())
def test_on_shared_cpus_that_pod_gets_a_fraction(ask):
    assert 2 < ask().request < 3


@given(guaranteed=alone(Container(0.26, 0.5, 0.5, bursts=1.6)))
def test_the_static_cpu_policy_is_named_beside_a_guaranteed_pods_resize(commands):
    answer = commands.explain()
    assert "static" in " ".join([answer.reasons, *answer.warnings])
