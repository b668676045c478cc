"""Made-up pods over time, as input series for `promtool test rules`."""

import json
import subprocess
from itertools import accumulate

import pytest

from tests.deploy.chart import PLAIN
from tests.support.programs import require

STEP_SECONDS = 30
MINUTES = 60
TARGET = {"job": "throttlescope", "instance": "node-1", "cluster": "prod"}
WORKLOAD = {"cluster": "prod", "namespace": "shop", "workload": "web", "workload_kind": "Deployment"}
ALWAYS = [(0, MINUTES)]

# A range includes its first instant in Prometheus 2, and not in 3. Tests without this run only on 3.
on_both_versions = pytest.mark.parametrize("promtool", ["promtool", "promtool-2"])


def selector(name, labels):
    return name + "{" + ",".join(f"{key}={json.dumps(value)}" for key, value in labels.items()) + "}"


def series(name, labels, lives, values_of):
    """`lives` are (from, until) in minutes. After each, the series goes stale, as a scrape would make it."""
    values = ["_"] * (MINUTES * 60 // STEP_SECONDS + 2)
    for start, end in lives:
        steps = range(int(start * 60 / STEP_SECONDS), int(end * 60 / STEP_SECONDS) + 1)
        for step, value in zip(steps, values_of([step * STEP_SECONDS / 60 for step in steps]), strict=True):
            values[step] = f"{value:.6f}"
        values[steps.stop] = "stale"
    return [{"series": selector(name, TARGET | labels), "values": " ".join(values)}]


def gauge(name, labels, value=1, lives=ALWAYS):
    return series(name, labels, lives, lambda minutes: [value] * len(minutes))


def counter(name, labels, rate, lives=ALWAYS):
    """Starts from zero in each life. `rate` is a number, or a function of the minute."""
    rate_at = rate if callable(rate) else lambda _: rate

    def totals(minutes):
        return accumulate((rate_at(minute) * STEP_SECONDS for minute in minutes[:-1]), initial=0)

    return series(name, labels, lives, totals)


def names(pod="web-1", **labels):
    return WORKLOAD | {"node": "node-1", "pod": pod} | labels


def pod(stalled=0, usage=0.5, lives=ALWAYS, info=None, **labels):
    labels = names(**labels)
    return [
        *gauge("throttlescope_pod_info", labels | {"alerts": "on", "uid": "1"} | (info or {}), lives=lives),
        *counter("throttlescope_pod_stalled_seconds_total", labels, stalled, lives),
        *counter("throttlescope_pod_usage_seconds_total", labels, usage, lives),
    ]


def container(stalled=0, usage=0.5, pressure=None, lives=ALWAYS, role="app", **labels):
    labels = names(**{"container": "app"} | labels)
    waited = stalled if pressure is None else pressure
    return [
        *gauge("throttlescope_container_info", labels | {"role": role}, lives=lives),
        *counter("throttlescope_container_stalled_seconds_total", labels, stalled, lives),
        *counter("throttlescope_container_usage_seconds_total", labels, usage, lives),
        *counter("throttlescope_container_pressure_seconds_total", labels, waited, lives),
    ]


def replica(stalled=0, usage=0.5, lives=ALWAYS, info=None, pressure=None, **labels):
    """A pod with one container."""
    return pod(stalled, usage, lives, info, **labels) + container(stalled, usage, pressure, lives, **labels)


def value_at(minute, expression, *samples):
    """Expects the expression to give exactly these (labels, value)."""
    expected = [{"labels": selector("", labels), "value": value} for labels, value in samples]
    return {"expr": expression, "eval_time": f"{minute}m", "exp_samples": expected}


def firing(alert, minutes, *label_sets):
    """Expects exactly these alerts to fire at each of the minutes."""
    expression = f'sum without (alertname, alertstate) (ALERTS{{alertname="{alert}", alertstate="firing"}})'
    return [value_at(minute, expression, *((labels, 1) for labels in label_sets)) for minute in minutes]


def quiet(alert):
    """Expects that it never fires."""
    return firing(alert, range(MINUTES + 1))


def check(folder, inputs, expectations=(), alerts=(), rules=None, promtool="promtool"):
    """Runs promtool on the plain rules file, or on `rules`."""
    rule_file = PLAIN / "rules.yaml"
    if rules:
        rule_file = folder / "rules.json"
        rule_file.write_text(json.dumps(rules))
    case = {
        "interval": f"{STEP_SECONDS}s",
        "input_series": inputs,
        "promql_expr_test": list(expectations),
        "alert_rule_test": list(alerts),
    }
    suite = folder / "test.json"
    suite.write_text(
        json.dumps({"rule_files": [str(rule_file)], "evaluation_interval": "30s", "tests": [case]})
    )
    done = subprocess.run([require(promtool), "test", "rules", suite], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
