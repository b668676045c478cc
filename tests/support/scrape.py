"""A page of metrics, to ask questions of."""

from prometheus_client.parser import text_string_to_metric_families


class Scrape:
    """Names go without `throttlescope_`. A label set that repeats fails the test."""

    def __init__(self, text):
        self.text = text
        self.samples = {}
        for family in text_string_to_metric_families(text):
            for sample in family.samples:
                key = sample.name.removeprefix("throttlescope_"), frozenset(sample.labels.items())
                assert key not in self.samples, f"{sample} repeats"
                self.samples[key] = sample.value

    def series(self, name, **labels):
        """The (labels, value) of each series that has these labels."""
        return [
            (dict(has), value)
            for (its_name, has), value in self.samples.items()
            if its_name == name and has.issuperset(labels.items())
        ]

    def value(self, name, **labels):
        """Of the one series that has these labels; None without one."""
        found = self.series(name, **labels)
        assert len(found) <= 1, found
        return found[0][1] if found else None

    def labels(self, name, **labels):
        ((all_labels, _),) = self.series(name, **labels)
        return all_labels

    def by(self, label, name, **labels):
        return {has[label]: value for has, value in self.series(name, **labels)}


def assert_counters_never_step_back(scrapes):
    highest = {}
    for scrape in scrapes:
        for key, value in scrape.samples.items():
            if key[0].endswith("_total"):
                assert value >= highest.get(key, 0), key
                highest[key] = value
