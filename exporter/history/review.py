"""Did it work? Compares the time before the last change of a request or limit with the time since."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from exporter.analysis.counters.cause import Cause
from exporter.history.fleet import (
    SAME_TIME_SECONDS,
    CauseCount,
    CgroupHistory,
    Setting,
    Spent,
    Stretch,
    main_cause,
)

_CAUSE_LINGERS_SECONDS = 60
_LASTING_SHARE = 0.05  # of the time


@dataclass(frozen=True, slots=True)
class UnderOneSetting:
    """The time that all replicas spent under one setting."""

    setting: Setting
    spent: Spent
    span_seconds: float  # by the clock
    cause: Cause | None
    # The shares of the time in which the agents named contention, and a limit, as the cause of a loss.
    waited_share: float
    stalled_share: float

    @classmethod
    def of(cls, setting: Setting, stretches: Sequence[Stretch], causes: Sequence[CauseCount]) -> Self:
        spent = Spent.over(stretches)
        waited = sum(each.seconds for each in causes if each.cause == "contention")
        stalled = sum(each.seconds for each in causes) - waited
        shares = (min(1.0, seconds / (spent.seen_seconds or 1)) for seconds in (waited, stalled))
        span = max((each.end for each in stretches), default=0) - min(
            (each.start for each in stretches), default=0
        )
        return cls(setting, spent, span, main_cause(causes), *shares)

    @property
    def waits(self) -> bool:
        return self.waited_share >= _LASTING_SHARE

    @property
    def has_lasting_stall(self) -> bool:
        return self.stalled_share >= _LASTING_SHARE


@dataclass(frozen=True, slots=True)
class Review:
    changed_at: float  # Unix time
    before: UnderOneSetting
    after: UnderOneSetting

    @property
    def moved_limit(self) -> bool:
        return self.before.setting.stated[1] != self.after.setting.stated[1]


def review(replicas: Collection[CgroupHistory], today: Setting, *, of_limit: bool = False) -> Review | None:
    """None if nothing changed. With `of_limit`, a new request is no change."""

    def is_like(setting: Setting, other: Setting) -> bool:
        return setting.stated[1] == other.stated[1] if of_limit else setting.stated == other.stated

    stretches = [stretch for each in replicas for stretch in each.stretches]
    others = [each for each in stretches if Spent.over([each]).seconds and not is_like(each.setting, today)]
    if not others:
        return None
    last = max(others, key=lambda each: each.end)
    began = min(each.start for each in others if is_like(each.setting, last.setting))
    current = [each for each in stretches if is_like(each.setting, today)]
    # Replicas that have differed all along are no change, and what was undone has a new beginning.
    since = [each for each in current if each.end > last.end or each.start > began]
    if not since or (changed_at := min(each.start for each in since)) <= began + SAME_TIME_SECONDS:
        return None

    def under(setting: Setting, members: list[Stretch]) -> UnderOneSetting:
        ids = set(map(id, members))
        counts = [count for each in replicas for count in _causes_in(each, ids)]
        return UnderOneSetting.of(setting, members, counts)

    before = [each for each in others if is_like(each.setting, last.setting)]
    return Review(changed_at, under(last.setting, before), under(today, since))


def _causes_in(replica: CgroupHistory, members: Collection[int]) -> Iterator[CauseCount]:
    """A count that spans a change belongs to the time before it."""
    for count in replica.causes:
        earlier = (
            each for each in reversed(replica.stretches) if each.start + _CAUSE_LINGERS_SECONDS <= count.since
        )
        if id(next(earlier, replica.stretches[0])) in members:
            yield count
