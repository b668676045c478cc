"""Reads a workload in the JSON of `recommend`."""


def parts_of(planned):
    return [each for each in (planned["pod_level"], *planned["containers"]) if each]


def amounts(part, which=None):
    """Millicores by side: today's, or the `recommended` or `wanted` ones."""
    cores = {
        side: part[f"{which}_{side}_cores" if which else f"{side}_cores"] for side in ("request", "limit")
    }
    return {side: None if each is None else round(each * 1000) for side, each in cores.items()}


def moved_sides(part, which):
    return {side: new for side, new in amounts(part, which).items() if new != amounts(part)[side]}


def is_held_back(planned):
    return any(amounts(part, "wanted") != amounts(part, "recommended") for part in parts_of(planned))


def wants_a_change(planned):
    return any(moved_sides(part, "wanted") for part in parts_of(planned))


def describe(planned, which):
    def spelled(sides):
        return "/".join("none" if each is None else f"{each}m" for each in sides.values())

    moves = (
        f"{part['container'] or 'the pod'} {spelled(amounts(part))} to {spelled(amounts(part, which))}"
        for part in parts_of(planned)
        if moved_sides(part, which)
    )
    return f"{planned['workload']} ×{planned['replicas']}: {', '.join(moves)}"
