"""What Prometheus alone can tell."""

import pytest

from tests.support.agent import throttlescope

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def prod(report):
    return report()


def first_container(document, workload):
    return document["workloads"][workload]["containers"][0]


def test_workloads_are_ranked_by_lost_time(prod):
    assert list(prod["workloads"])[:3] == ["shared", "capped", "sandboxed"]
    web = first_container(prod, "web")
    assert web["lost_seconds"] == pytest.approx(720, rel=0.01)
    assert (web["stall_ratio"], web["usage_cores"], web["cause"]) == (0.2, 0.305, "bursts")
    assert (web["recommendation"], web["recommended_limit_cores"]) == ("estimate", 0.9)
    assert prod["workloads"]["db"]["lost_seconds"] == pytest.approx(720, rel=0.01)
    assert prod["workloads"]["web"]["autoscalers"] is None


def test_a_short_life_is_not_diluted_by_the_window(prod):
    assert first_container(prod, "young")["stall_ratio"] == 0.8
    ended = first_container(prod, "ended")
    assert (ended["stall_ratio"], ended["limit_cores"], prod["workloads"]["ended"]["pods"]) == (0.6, 0.1, 0)


def test_two_scrapes_of_one_agent_do_not_add_up(prod):
    assert prod["workloads"]["twice"]["lost_seconds"] == pytest.approx(180, rel=0.01)


def test_pod_level_figures_and_advice(prod):
    sandboxed = first_container(prod, "sandboxed")
    assert (sandboxed["container"], sandboxed["stall_ratio"], sandboxed["quota_cores"]) == (None, 0.3, 0.1)
    assert first_container(prod, "shared")["recommended_limit_cores"] == 0.2


def test_who_asked_for_what_a_pod_reserves(prod):
    def parts(workload):
        return {
            name: cores for name, cores in prod["workloads"][workload]["reserved_per_pod"].items() if cores
        }

    assert parts("meshed") == {"total_cores": 0.125, "app_cores": 0.025, "sidecar_cores": 0.1}
    assert parts("defaulted") == {"total_cores": 0.35, "limitrange_cores": 0.1, "overhead_cores": 0.25}
    assert prod["workloads"]["meshed"]["unused_cores"] == 0.105
    assert prod["workloads"]["uneven"]["unused_cores"] == 0.5  # a busy replica frees nothing for an idle one


def test_nodes_and_sampling(prod):
    assert {node["node"]: node["full_but_idle"] for node in prod["nodes"]} == {
        "a": True,
        "b": False,
        "c": False,
    }
    assert (prod["sampling"]["held_back"], prod["sampling"]["sampled"]) == (7, 5)


@pytest.mark.parametrize(("target", "limit"), [("0.2", 0.75), ("0.04", 1)])
def test_another_target_is_read_off_the_curve(report, target, limit):
    assert first_container(report("--target-delay", target), "web")["recommended_limit_cores"] == limit


@pytest.mark.parametrize(("ratio", "status"), [("0.03", 3), ("0.05", 0)])
def test_max_stall(served, ratio, status):
    done = throttlescope(*served.command, "--namespace=odd", "--max-stall", ratio)
    assert (done.returncode, "over --max-stall" in done.stderr) == (status, bool(status))
    assert "Lost time" in done.stdout


def test_the_table_fits_80_columns_and_names_stay_text(printed):
    table, markdown = (printed("--rows=0", "--format", layout) for layout in ("table", "markdown"))
    assert max(map(len, table.splitlines())) <= 80
    assert "prod:shop/web/app 12 min 20% 305m 500m bursts 900m" in " ".join(table.split())
    assert "\x1b" not in table + markdown
    assert r'odd/x\|\<b\>"\`\\x1b\[31m' in markdown


def test_an_empty_result(served):
    done = throttlescope(*served.command, "--selector", 'cluster=no"ne}')
    assert (done.returncode, done.stdout) == (1, "")
    assert "has no throttlescope series" in done.stderr


def test_one_row_for_a_limit_that_containers_share(prod, printed):
    shared = prod["workloads"]["shared"]
    assert [each["recommended_limit_cores"] for each in (*shared["containers"], shared["pod_limit"])] == [
        0.2
    ] * 3
    assert shared["pod_limit"]["containers"] == ["a", "b"]
    (row,) = (line for line in printed("--rows=0", "--format=markdown").splitlines() if "shop/shared" in line)
    assert row == "| prod:shop/shared (pod) | 54 min | 90% | 25m | 50m | shared_limit | 200m |"


def test_gauges_give_no_limit_for_a_latency_and_the_report_says_so(report, printed):
    web = first_container(report("--target-latency=50ms"), "web")
    assert (web["recommendation"], web["is_coarse"]) == (None, True)
    assert "they give no limit for a latency" in printed("--target-latency=50ms", "--format=markdown")


def test_parts_give_the_same_report(prod, report, monkeypatch):
    monkeypatch.setattr("exporter.history.reader._POINTS_IN_A_PART", 1000)
    assert report() == prod
