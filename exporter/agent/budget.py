"""The sampler's CPU budget, as an account into which it flows and out of which turns are paid."""

from collections.abc import Callable

# Waking up every 10 ms costs about as much as reading and analysing this many containers.
_WAKING_SHARES = 5
_FIRST_GUESS_SECONDS = 0.015  # of a share
_FEWEST_AT_ONCE, _MOST_AT_ONCE = 3, 44
# A turn costs at most this many seconds of the budget, and never so much that samples come late.
_LONGEST_SAVING_SECONDS = 65
_DEAREST_TURN_SECONDS = 1.5
# Turns differ in cost, and the budget is to hold for the dearer ones too.
_RESERVE = 1.3
_MOST_DEBT_SECONDS = 60


class Budget:
    def __init__(self, cores: float, now: Callable[[], float]) -> None:
        self.spent_seconds = 0.0
        self.seats = 4  # until a turn has shown what one costs on this machine
        self._cores, self._now = cores, now
        self._share = _FIRST_GUESS_SECONDS
        self._saved, self._saved_at = 0.0, now()

    @property
    def can_lend(self) -> bool:
        """Someone who asks for samples need not wait for savings. Other turns then wait for the repayment."""
        return self._balance() > -_MOST_DEBT_SECONDS * self._cores

    @property
    def affordable_seats(self) -> int:
        return max(0, min(self.seats, round(self._balance() / self._price_of_a_share) - _WAKING_SHARES))

    def wait_seconds(self, containers: int) -> float:
        """How long it takes to save up for a turn."""
        return max(0.0, self._price(containers) - self._balance()) / self._cores

    def spare_seats(self, containers: int) -> int:
        """How many more fit into a turn, with enough left for one that is throttled next."""
        affordable = (self._balance() - self._price(1) - self._price(containers)) / self._price_of_a_share
        return max(0, min(self.seats - containers, round(affordable)))

    def pay(self, cpu_seconds: float) -> None:
        self.spent_seconds += cpu_seconds
        self._saved, self._saved_at = self._balance(cpu_seconds), self._now()

    def learn(self, cpu_seconds: float, containers: int) -> None:
        """From the cost of a whole turn. A full one now and then beats a thin one all the time."""
        self._share = max(1e-6, (self._share + 2 * cpu_seconds / (containers + _WAKING_SHARES)) / 3)
        dearest = min(_LONGEST_SAVING_SECONDS * self._cores, _DEAREST_TURN_SECONDS)
        fitting = int(dearest / self._share) - _WAKING_SHARES
        self.seats = max(_FEWEST_AT_ONCE, min(_MOST_AT_ONCE, 3 * self.seats, fitting))

    @property
    def _price_of_a_share(self) -> float:
        return self._share * _RESERVE

    def _price(self, containers: int) -> float:
        return (containers + _WAKING_SHARES) * self._price_of_a_share

    def _balance(self, spent: float = 0.0) -> float:
        saved = self._saved + (self._now() - self._saved_at) * self._cores - spent
        return min(saved, self._price(self.seats) + self._price(1))
