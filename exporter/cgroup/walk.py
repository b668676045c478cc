"""Keeps the list of a hierarchy's cgroups current, listing only the folders that changed."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator

from exporter.cgroup.group import Cgroup, OnError
from exporter.cgroup.hierarchy import ABSENT, MAX_FOLDERS, Hierarchy

MAX_DEPTH = 16
MAX_NESTED = 128  # a container may own its subtree, and must not crowd out its neighbours


class Walker:
    def __init__(self, hierarchy: Hierarchy, on_error: OnError) -> None:
        self._hierarchy = hierarchy
        self._on_error = on_error
        self.root = Cgroup(hierarchy, "/", None, on_error)
        self.cgroups = [self.root]  # parents before their children

    def refresh(self, suspects: Iterable[Cgroup]) -> bool:
        """Whether `cgroups` may have changed. It looks at all of them only if one of `suspects` has."""
        if next(self._changed(suspects), None) is None:
            return False
        for cgroup in self._changed(self.cgroups):
            self._list(cgroup)
            if cgroup.stamp is None and cgroup.parent:
                # One child gone and another come leave the parent's stamp as it was.
                self._list(cgroup.parent)
        self._rebuild()
        return True

    def _changed(self, cgroups: Iterable[Cgroup]) -> Iterator[Cgroup]:
        stamp = self._hierarchy.files.stamp
        for cgroup in cgroups:
            try:
                if stamp(cgroup.folder) == cgroup.stamp:
                    continue
            except OSError:
                pass
            yield cgroup

    def _list(self, cgroup: Cgroup) -> None:
        """Leaves no stamp on a cgroup that is gone, replaced or unreadable."""
        files, before = self._hierarchy.files, cgroup.stamp
        cgroup.close()
        cgroup.stamp, cgroup.child_names = None, []
        try:
            stamp = files.stamp(cgroup.folder)
            if before is None or before[0] == stamp[0] or cgroup is self.root:
                # The kubelet's tree goes first, so that it survives a crowded container around it.
                names = sorted(files.folders(cgroup.folder), key=lambda name: ("kube" not in name, name))
                cgroup.stamp, cgroup.child_names = stamp, names
        except OSError as error:
            if error.errno not in ABSENT:
                self._on_error(cgroup.folder, error)

    def _rebuild(self) -> None:
        found = [self.root]
        nested: Counter[Cgroup] = Counter()
        queue: deque[tuple[Cgroup, Cgroup | None]] = deque([(self.root, None)])
        while queue:  # breadth first, so that a limit cuts off the deepest
            parent, owner = queue.popleft()
            known, parent.children = parent.children, {}
            for name in parent.child_names:
                child = known.get(name)
                if child is None or child.stamp is None:
                    path = f"{parent.path.rstrip('/')}/{name}"
                    child = Cgroup(self._hierarchy, path, parent, self._on_error)
                inside = None if child.place.kind == "pod" else owner
                if len(found) >= MAX_FOLDERS or nested[inside or child] >= MAX_NESTED or _too_deep(child):
                    self._on_error(parent.folder, ValueError("it holds more cgroups than the agent follows"))
                    break
                if child.stamp is None:
                    self._list(child)
                if inside:
                    nested[inside] += 1
                parent.children[name] = child
                found.append(child)
                is_container = child.place.container_id or child.place.kind == "helper"
                queue.append((child, inside or (child if is_container else None)))
        for gone in set(self.cgroups).difference(found):
            gone.close()
            gone.children.clear()  # they point back at it, which would leave both to the cycle collector
        self.cgroups = found


def _too_deep(cgroup: Cgroup) -> bool:
    return cgroup.path.count("/") > MAX_DEPTH
