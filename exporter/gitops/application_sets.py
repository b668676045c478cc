"""An ApplicationSet is not expanded. Its template still shows where an edit would go wrong."""

import json
import os
import re
from collections.abc import Iterator

from exporter.gitops.builds import argo
from exporter.gitops.builds.checkout import Checkout
from exporter.gitops.builds.helm import Release
from exporter.gitops.builds.units import Built, Unit, mapping_at, text_at
from exporter.gitops.splices import LeaveAlone
from exporter.kube.fields import branches

_PARAMETER = re.compile(r"\{\{.*?\}\}")
_OF_A_CLUSTER = re.compile(r"\{\{[^}]*\b(name|nameNormalized|server|metadata|values)\b")


class ApplicationSets:
    def __init__(self, checkout: Checkout) -> None:
        self._top = checkout.folder.top
        objects = (each for stated in checkout.stated.values() for each in stated)
        self._doubts = [
            doubt for each in objects if each.name.kind == "ApplicationSet" for doubt in _doubts(each)
        ]

    def objection(self, unit: Unit) -> LeaveAlone | None:
        """To an edit of a unit that nothing else declares."""
        if unit.parent:
            return None
        recipe = unit.recipe
        folder = (
            recipe.chart.folder
            if isinstance(recipe, Release) and recipe.chart
            else recipe.entry and recipe.entry.parent
        )
        path = os.path.relpath(folder or self._top, self._top)
        return next((why for pattern, why in self._doubts if pattern.fullmatch(path)), None)


def _doubts(application_set: Built) -> Iterator[tuple[re.Pattern[str], LeaveAlone]]:
    """Each with the folders that it is about."""
    template = Built(application_set.name, mapping_at(application_set.data, "spec", "template"))
    generators = branches(application_set.data.get("spec"))
    is_for_each_cluster = any(
        path[:1] == ("generators",) and path[-1] == "clusters" for path, _ in generators
    )
    who = f"ApplicationSet {application_set.name.name}"
    for _, source in argo.sources(template):
        text, literal = json.dumps(source), _PARAMETER.split(os.path.normpath(text_at(source, "path")))
        folders = re.compile(".*".join(map(re.escape, literal)))
        is_the_same = not (_OF_A_CLUSTER if is_for_each_cluster else _PARAMETER).search(text)
        if "cpu" in text.lower():
            yield folders, LeaveAlone(f"the template of {who} may set its CPU")
        elif is_the_same and _PARAMETER.search(json.dumps(mapping_at(template.data, "spec", "destination"))):
            yield (
                folders,
                LeaveAlone(f"{who} deploys its files to several places", "give each place files of its own"),
            )
