"""Which files a reading reads. Counters always; what rarely changes takes turns while all is calm."""

from collections.abc import Collection, Iterable, Sequence

from exporter.cgroup.group import Cgroup

_TURNS = 12  # a minute, at the default interval
_EACH, _EVERY_OTHER, _RARELY = 1, 2, _TURNS


class _Rota:
    def __init__(self, readings_apart: dict[Cgroup, int]) -> None:
        self._all = list(readings_apart)
        self._turns: list[list[Cgroup]] = [[] for _ in range(_TURNS)]
        for step in set(readings_apart.values()):
            group = [cgroup for cgroup, apart in readings_apart.items() if apart == step]
            for turn, due in enumerate(self._turns):
                due += group[turn % step :: step]

    def due(self, turn: int | None) -> list[Cgroup]:
        """Without a turn, all of them."""
        return self._all if turn is None else self._turns[turn % _TURNS]


class Schedule:
    def __init__(
        self, cgroups: Sequence[Cgroup], counted: Collection[Cgroup], known_pods: Collection[str | None]
    ) -> None:
        """A known pod needs few looks, because the API announces its new containers and limits too."""

        def apart(cgroup: Cgroup, *, matters: bool) -> int:
            if cgroup.place.pod_uid not in known_pods:
                return _EVERY_OTHER if _is_plain_service(cgroup) else _EACH
            return _EVERY_OTHER if matters else _RARELY

        self.counted = counted
        self.folders = _Rota({c: apart(c, matters=c.place.kind == "pod") for c in cgroups})
        self.quotas = _Rota({c: apart(c, matters=c in counted) for c in cgroups})
        self.details = _Rota(dict.fromkeys(counted, _RARELY))

    def with_descendants(self, cgroups: Iterable[Cgroup]) -> set[Cgroup]:
        """Of those that are counted. A quota stalls everything under it."""
        found, waiting = set[Cgroup](), list(cgroups)
        while waiting:
            if (cgroup := waiting.pop()) not in found:
                found.add(cgroup)
                waiting += cgroup.children.values()
        return found.intersection(self.counted)


def _is_plain_service(cgroup: Cgroup) -> bool:
    """Most cgroups outside pods are the machine's own services, which never get a quota or a child."""
    return not (cgroup.quota or cgroup.children or cgroup.place.pod_uid or cgroup.place.container_id)
