"""What the verdicts add up to."""

from collections import Counter

from tests.support.oracle.planned import (
    amounts,
    describe,
    is_held_back,
    moved_sides,
    parts_of,
    wants_a_change,
)


class Tally:
    def __init__(self, verdicts):
        self.verdicts = verdicts
        self.harmed = [each for each in verdicts if each.harms]
        self.workloads = [planned for each in verdicts for planned in each.plan]
        self.wanting = list(filter(wants_a_change, self.workloads))
        self.withheld = [each for each in self.wanting if each["withheld"]]
        self.bounded = [each for each in self.wanting if not each["withheld"] and is_held_back(each)]
        self.held_by = Counter(kind for each in self.withheld + self.bounded for kind in each["held_by"])
        self.counterfactuals = [each.counterfactual for each in verdicts if each.counterfactual]
        self.cannot_roll_again = sum(len(each.cannot_roll_again) for each in verdicts)

    def moves(self):
        """How many planned amounts go each way, such as `limit rises`."""
        parts = (part for planned in self.workloads for part in parts_of(planned))
        return Counter(
            f"{side} {'goes' if new is None else 'rises' if new > (amounts(part)[side] or 0) else 'falls'}"
            for part in parts
            for side, new in moved_sides(part, "recommended").items()
        )

    def outcomes(self, *, withheld):
        """Of the wanted amounts that were tried, for the withheld changes or for the bounded."""
        failures = (each.failure for each in self.counterfactuals if each.planned["withheld"] == withheld)
        return Counter(failure.kind if failure else "works" for failure in failures)

    def harms(self):
        """Each harm, with the changes of its cluster."""
        for verdict in self.harmed:
            yield from (f"seed {verdict.seed}: {harm}" for harm in verdict.harms)
            yield from (f"    {describe(each, 'recommended')}" for each in verdict.plan if each["changed"])

    def needless_holds(self):
        for verdict in self.verdicts:
            if verdict.counterfactual and not verdict.counterfactual.failure:
                planned = verdict.counterfactual.planned
                yield f"seed {verdict.seed}: {', '.join(planned['held_by'])}: {describe(planned, 'wanted')}"
