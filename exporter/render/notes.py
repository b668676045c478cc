"""What else an engineer should know about this container. Each note appears only where it applies."""

import math

from exporter.api.explain import Note
from exporter.words import about, cores, counted, duration, percent
from exporter.workload.facts import Facts


def notes(facts: Facts) -> list[Note]:
    texts = {
        "restarts": _restarts(facts),
        "probe": _probe(facts),
        "start_up": _start_up(facts) or _earlier(facts),
        "unenforced": _unenforced(facts),
        "limitrange": _limitrange(facts),
        "parallelism": _parallelism(facts),
        "burst": _burst(facts),
    }
    return [Note(topic, text) for topic, text in texts.items() if text]


def _restarts(facts: Facts) -> str | None:
    restarts, container = facts.suspect_restarts, facts.container
    if not (restarts and container):
        return None
    times = "once" if restarts.runs == 1 else f"{restarts.runs} times"
    text = (
        f"In the last half hour it was stopped {times} while it was stalled, "
        f"most recently for {percent(restarts.stall_ratio)} of the time."
    )
    check = (restarts.while_starting and container.startup_probe) or container.liveness_probe
    if check is None:
        return f"{text} It has no liveness probe, so the stalls may not be the cause."
    name = "startup" if check is container.startup_probe else "liveness"
    text += f" The stalls likely make it fail its {name} probe; `kubectl describe pod` can confirm that."
    if restarts.while_starting:
        more = (
            "Give that probe more time"
            if container.startup_probe
            else "A startupProbe would give it more time"
        )
        allowed = duration(check.patience_seconds)
        text += f" It had not finished starting, and the probe allows about {allowed}. {more}."
    return text


def _probe(facts: Facts) -> str | None:
    assessment, check = facts.assessment, facts.container and facts.container.liveness_probe
    today = assessment.predicted(assessment.limit_cores)
    if not (check and today and assessment.forecast and assessment.cause) or assessment.cause == "contention":
        return None
    timeout = f"its liveness probe's time-out of {duration(check.timeout_seconds)}"
    if assessment.forecast.curve.saturated:
        return f"A probe that waits behind its backlog likely takes longer than {timeout}."
    delay = max(today.added_latency_p99_seconds or 0, assessment.forecast.longest_stall_seconds or 0)
    if delay < check.timeout_seconds:
        return None
    return (
        f"Stalls delay its slowest work by {about(delay)}, which exceeds {timeout}. Some probes likely fail."
    )


def _start_up(facts: Facts) -> str | None:
    start_up = facts.stalled_start_up
    if not (start_up and start_up.limit_cores):
        return None
    took, stalled = duration(start_up.seconds), duration(start_up.stalled_seconds)
    double, unlimited = (about(start_up.seconds_at(limit)) for limit in (2 * start_up.limit_cores, None))
    others = f"{double} at {cores(2 * start_up.limit_cores)}, and {unlimited} without a limit"
    if start_up.phase == "finished":
        return f"Its start-up took {took}, of which it was stalled for {stalled}. It would take {others}."
    if start_up.phase == "unready":
        began = (
            f"It has been starting for {took}"
            if facts.running
            else f"It was stopped after {took} of start-up"
        )
    else:
        began = f"It has filled its limit for all {took} since it started, so this may be start-up only"
    return f"{began}, and was stalled for {stalled}. The same work would take {others}."


def _earlier(facts: Facts) -> str | None:
    if facts.earlier is None or facts.assessment.status != "calm":
        return None
    periods = counted(facts.earlier.periods, "period")
    if facts.earlier.at_start_up:
        return (
            f"It was throttled at start-up only ({periods}), and not in the last "
            f"{duration(facts.earlier.calm_seconds)}. A lower limit would make it start more slowly."
        )
    return f"It was throttled earlier ({periods}), at start-up or under a load that this advice has not seen."


def _unenforced(facts: Facts) -> str | None:
    if facts.exceeds_its_quota:
        return (
            f"Its limit of {cores(facts.quota_cores)} is not enforced: it uses more and is never throttled. "
            "A sched_ext scheduler can have this effect."
        )
    limit = facts.container and facts.container.limit_cores
    if not (limit and facts.lacks_own_quota):
        return None
    exclusive = facts.pod.qos == "Guaranteed" and limit == facts.cpus
    reason = "it has exclusive CPUs" if exclusive else "the kubelet probably runs with --cpu-cfs-quota=false"
    return f"Its limit of {cores(limit)} is not enforced: {reason}."


def _limitrange(facts: Facts) -> str | None:
    if not facts.container or facts.container.limit_source != "limitrange":
        return None
    return (
        "A LimitRange set this limit. A limit in the manifest overrides it, up to the LimitRange's maximum."
    )


def _parallelism(facts: Facts) -> str | None:
    assessment, found = facts.assessment, facts.assessment.forecast
    today = assessment.predicted(assessment.limit_cores)
    if not (found and found.on_fewer_threads and today and assessment.cause) or found.shared:
        return None
    (threads, stall), container = found.on_fewer_threads, facts.container
    text = f"It runs on {found.parallelism:.1f} CPUs at once under a limit of {cores(today.limit_cores)}."
    pins = {
        "GOMAXPROCS": container and container.gomaxprocs,
        "ActiveProcessorCount": container and container.active_processor_count,
    }
    pinned = [
        f"{name} is {count}" for name, count in pins.items() if count and count > math.ceil(today.limit_cores)
    ]
    text += "".join(f" {pin}." for pin in pinned)
    if stall > today.stall_ratio / 2:
        return f"{text} Fewer threads would not help: this work needs more quota."
    follow = "Go 1.25 and current JVMs size their own threads from the limit (Go to at least 2)"
    return (
        f"{text} With at most {threads} running at once it would be stalled {percent(stall)} of the time, "
        f"but the work would finish no sooner. {follow}, "
        + ("if you remove that setting." if pinned else "so look at the program's worker pools instead.")
    )


def _burst(facts: Facts) -> str | None:
    assessment, found = facts.assessment, facts.assessment.forecast
    today = assessment.predicted(assessment.limit_cores)
    is_demand_known = assessment.recommendation.state in ("estimate", "remove")
    if not (found and today and is_demand_known) or facts.has_burst:
        return None
    would_help = found.with_burst is not None and found.with_burst <= 0.8 * today.stall_ratio
    if assessment.cause in (None, "saturated") or not would_help:
        return None
    return (
        "At today's limit, CFS burst (cpu.max.burst as large as the quota) would cut the sampled stall "
        f"from {percent(today.stall_ratio)} to {percent(found.with_burst)}. Kubernetes has no field for it."
    )
