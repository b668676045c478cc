"""LimitRanges and ResourceQuotas, as far as they are about CPU."""

from typing import Annotated, NamedTuple

from exporter.kube.model import Side
from exporter.kube.placement import Placement
from exporter.kube.shapes import Cores, KubeShape, Namespaced, at


class LimitRule(KubeShape):
    type: str  # Container or Pod; the others have no CPU
    min_cores: Annotated[Cores | None, at("min", "cpu")] = None
    max_cores: Annotated[Cores | None, at("max", "cpu")] = None
    default_limit_cores: Annotated[Cores | None, at("default", "cpu")] = None
    default_request_cores: Annotated[Cores | None, at("defaultRequest", "cpu")] = None
    max_ratio: Annotated[Cores | None, at("maxLimitRequestRatio", "cpu")] = None


class LimitRange(Namespaced):
    rules: Annotated[tuple[LimitRule, ...] | None, at("spec", "limits")] = None


class Allowance(NamedTuple):
    side: Side
    hard_cores: float
    used_cores: float


class _CpuAmounts(KubeShape):
    limits: Annotated[Cores | None, at("limits.cpu")] = None
    requests: Annotated[Cores | None, at("requests.cpu")] = None
    cpu: Cores | None = None


class ScopeRule(KubeShape):
    scope_name: str
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class ResourceQuota(Namespaced):
    hard: Annotated[_CpuAmounts, at("spec", "hard")] = _CpuAmounts()
    used: Annotated[_CpuAmounts, at("status", "used")] = _CpuAmounts()
    scopes: Annotated[tuple[str, ...], at("spec", "scopes")] = ()
    selector: Annotated[tuple[ScopeRule, ...], at("spec", "scopeSelector", "matchExpressions")] = ()

    @property
    def allowances(self) -> tuple[Allowance, ...]:
        """`cpu` also means requests. Both count the same pods, so the smaller one binds."""
        requests = [cores for cores in (self.hard.requests, self.hard.cpu) if cores is not None]
        stated: dict[Side, tuple[float | None, float | None]] = {
            "limits": (self.hard.limits, self.used.limits),
            "requests": (min(requests, default=None), self.used.requests or self.used.cpu),
        }
        return tuple(
            Allowance(side, hard, used or 0) for side, (hard, used) in stated.items() if hard is not None
        )

    def covers(self, pods: Placement | None) -> bool | None:
        """Whether it counts these pods once they have a CPU amount. None if that is unknown."""
        rules = [*(ScopeRule.model_validate({"scopeName": scope}) for scope in self.scopes), *self.selector]
        matches = [_matches(rule, pods) for rule in rules]
        return False if False in matches else None if None in matches else True


def _matches(rule: ScopeRule, pods: Placement | None) -> bool | None:
    if rule.scope_name in ("BestEffort", "NotBestEffort"):
        return rule.scope_name == "NotBestEffort"
    if pods is None:
        return None
    if rule.scope_name in ("Terminating", "NotTerminating"):
        return (rule.scope_name == "Terminating") == (pods.active_deadline_seconds is not None)
    # A template without a class may get the default one. Only an admitted pod has a priority.
    if rule.scope_name == "PriorityClass" and (pods.priority_class_name or pods.priority is not None):
        named, listed = bool(pods.priority_class_name), pods.priority_class_name in rule.values
        return {"In": listed, "NotIn": not listed, "Exists": named, "DoesNotExist": not named}.get(
            rule.operator
        )
    return None
