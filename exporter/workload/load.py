"""What one container, or a pod as a whole, used and lost."""

from dataclasses import dataclass, field

from exporter.analysis.assess import Assessment, misses
from exporter.analysis.model.curve import Curve, Prediction
from exporter.kube.model import Amounts

FULL = 0.9  # of a limit
DAY_SECONDS, WEEK_SECONDS = 86_400, 7 * 86_400
_ALMOST = 0.98  # a history loses a few steps at its start


def is_a_week(seconds: float) -> bool:
    return seconds >= _ALMOST * WEEK_SECONDS


@dataclass(frozen=True, slots=True)
class Use:
    """In cores of one replica, over the steps in which it was ready and past its start-up."""

    sized: float  # at the policy's percentile, over all replicas
    median: float
    peak: float
    busiest_hour: float  # the mean of the replicas
    busiest_replica: float  # the percentile again, of whichever replica used most in each step
    lately: float  # the same in the last day or the last minutes, which a new release or more traffic moves
    steps: int  # summed over the replicas
    seconds: float  # likewise
    covered_seconds: float  # of the steps in which any replica was seen
    span_seconds: float  # from the first step to the last
    days: int = 1  # on which it was seen
    last_week: float = 0  # the percentile of the last seven days alone
    earlier_week: float = 0  # that of the days before them
    filled_its_limit: bool = False  # today's or an earlier one, while no agent ran
    most_replicas: int = 1
    start_up_peak: float = 0  # in the steps that were left out
    start_up_cpu_seconds: float = 0  # the most that a start took

    @classmethod
    def steady(cls, cores: float, seconds: float, steps: int = 1) -> "Use":
        return cls(cores, cores, cores, cores, cores, cores, steps, seconds, seconds, seconds)

    @property
    def settled(self) -> float:
        """One quiet week must not undo what a busy one showed."""
        return max(self.sized, self.last_week, self.earlier_week)

    @property
    def has_full_week(self) -> bool:
        return self.days >= 7 and is_a_week(self.span_seconds)


@dataclass(frozen=True, slots=True)
class Load:
    assessment: Assessment  # since its limit last changed
    use: Use | None = None
    cpus: int | None = None
    lost_seconds: float = 0  # under today's limit, over all replicas
    busy_hours: int = 0  # that the recommendation rests on
    busy_share: float = 1  # of the window
    is_coarse: bool = False  # from an older agent, which exported only its advice
    is_of_start_up: bool = False  # it was sampled only in its pods' first minutes
    has_earlier_cause: bool = False  # it is calm under a new limit, which may not have met its busy time yet
    has_waited: bool = False  # for a CPU, at any time in the window
    was_saturated: bool = False  # under this or an earlier limit
    highest: Amounts = field(default_factory=Amounts)  # that it had in the window

    @property
    def curve(self) -> Curve | None:
        forecast = self.assessment.forecast
        return forecast.curve if forecast and forecast.curve.seconds else None

    @property
    def stall_ratio(self) -> float:
        return self.assessment.rates.stall_ratio if self.assessment.rates else 0

    @property
    def most_stall_ratio(self) -> float:
        counted = self.assessment.throttling
        if not counted:
            return self.stall_ratio
        return max(self.stall_ratio, counted.most_stall_ratio, counted.worst_stall_ratio)

    @property
    def waits(self) -> bool:
        return self.assessment.cause == "contention"

    @property
    def needs_more(self) -> bool:
        """Samples can show bursts that never meet the limit. So the counters must show the stall too."""
        state, enough, *_ = self.assessment.recommendation
        asks_for_more = state == "remove" or (enough or 0) > (self.assessment.limit_cores or 0)
        return asks_for_more and self.assessment.status != "measuring" and self._is_stalled

    @property
    def is_unmeasured(self) -> bool:
        """It misses the target, and nothing says how much more it needs."""
        is_known = (
            self.assessment.recommendation.state != "insufficient" and self.assessment.status != "measuring"
        )
        return self._is_stalled and not is_known

    @property
    def is_in_doubt(self) -> bool:
        """It may miss the target, in a time that no agent measured."""
        return self.assessment.may_be_stalled and not (self.needs_more or self.is_unmeasured)

    @property
    def is_losing(self) -> bool:
        return self.needs_more or self.is_unmeasured or (self._is_stalled and bool(self.assessment.cause))

    @property
    def misses_target(self) -> bool:
        """As measured under today's limit. The decision is more careful, and asks `is_losing`."""
        return self.is_losing and not self.has_earlier_cause

    @property
    def is_capped(self) -> bool:
        """Whether it takes all that today's limit gives."""
        use, limit = self.use, self.assessment.limit_cores
        if self.assessment.throttling and use and limit and use.peak >= FULL * limit:
            return True  # nothing tells how much more it wanted then
        is_full = bool(use and use.sized >= FULL * (limit or 0))
        return (
            self.is_losing and not self.is_of_start_up and (self.assessment.cause == "saturated" or is_full)
        )

    @property
    def use_is_lower_bound(self) -> bool:
        # No series of kube-state-metrics has a pod's own limit, so nothing says whether it fills that.
        has_unseen_limit = self.assessment.may_be_stalled and not self.assessment.limit_cores
        return self.waits or self.has_waited or self.is_capped or self.was_saturated or has_unseen_limit

    def predicted(self, limit_cores: float | None) -> Prediction | None:
        """In the busy time. A coarse curve says nothing beyond its few points."""
        curve = self.curve
        is_before = curve and self.is_coarse and limit_cores and limit_cores < curve.points[0].limit_cores
        return curve.at(limit_cores) if curve and curve.reaches(limit_cores) and not is_before else None

    @property
    def _is_stalled(self) -> bool:
        rates, target = self.assessment.rates, self.assessment.target
        if self.assessment.limit_cores is None or self.waits:
            return False
        if self.assessment.cause or rates is None:
            return bool(self.assessment.cause)
        if target.latency_seconds is not None:
            return misses(rates, target)
        # A week's mean hides a busy hour, so all of the stall is taken to be in the busy time.
        return misses(rates._replace(stall_ratio=min(1, rates.stall_ratio / self.busy_share)), target)
