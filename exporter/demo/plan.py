"""The demo's plan: the real planner on a made-up history."""

import time
from functools import cache

from exporter.advice.plan import Basis, Plan
from exporter.analysis.model.curve import Target
from exporter.answers.plan import plan_for, reviewed
from exporter.demo import cluster
from exporter.history.described import pod_of
from exporter.history.pooled import STEP_SECONDS, Steps
from exporter.history.usage_chart import UsageCharts, charts
from exporter.history.workloads import Judged
from exporter.render.commands import kubectl_command
from exporter.render.plan.document import document
from exporter.render.plan.page import POLICY, page
from exporter.web.app import Response, Route
from exporter.workload.load import WEEK_SECONDS
from exporter.workload.policy import Policy
from exporter.workload.workload import described

_WINDOW_SECONDS = 2 * WEEK_SECONDS
_CORE_PRICE = 30


def route(target: Target) -> Route:
    html = cache(lambda: _page(target).encode())
    headers = (("Content-Security-Policy", POLICY),)
    return lambda _: Response(html(), "text/html; charset=utf-8", headers=headers)


def _page(target: Target) -> str:
    plan, pictures = made_up_plan(Policy(target))
    return page(document(plan, {}, {}), plan, pictures, 0, is_made_up=True)


def made_up_plan(policy: Policy) -> tuple[Plan, UsageCharts]:
    end = time.time() // 3600 * 3600
    steps = Steps(_WINDOW_SECONDS, end, STEP_SECONDS, _WINDOW_SECONDS // STEP_SECONDS)
    policy, judged, pictures = policy.over(_WINDOW_SECONDS), [], UsageCharts()
    for service in cluster.SERVICES:
        (history, usage), around = cluster.history_of(service, steps), cluster.surroundings_of(service)
        pod = described(pod_of(history.name, history.newest()), around)
        judged.append(Judged.of(history, pod, usage, around, policy, policy.target, steps))
        pictures |= charts(history, usage)
    kubectl = kubectl_command(None, cluster.NAME)
    basis = Basis(
        policy, _CORE_PRICE, steps, _WINDOW_SECONDS, [cluster.NAME], cluster.NAME, kubectl, unread={}
    )
    return plan_for(*reviewed(judged), cluster.nodes(), basis), pictures
