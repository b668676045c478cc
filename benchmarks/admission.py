"""Whether a plan does harm, as the lab's real API server, controllers and scheduler judge it.

Each seed makes a cluster and its history. The plan of `recommend` is rolled out there, first the workloads
that reserve less. It does harm if a rollout is stuck, a QoS class changes, or a CronJob's next pod can no
longer run. One change that it held back is then tried as well. Needs `lab/lab up api`.
"""

import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import click

from benchmarks.targets import Targets
from tests.support.lab import FOLDER, Lab
from tests.support.oracle.batch import Oracle
from tests.support.oracle.tally import Tally

# A batch must end within the ten minutes for which the lab trusts a node without a heartbeat.
BATCH = 25
# While one waits for its plan or its slowest rollout, the others keep the controllers busy.
BATCHES_AT_ONCE = 3


def listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.most_common()) or "none"


def wait_for_enter(message: str) -> None:
    click.prompt(f"{message}\nPress Enter to go on", default="", show_default=False)


def print_tally(tally: Tally) -> None:
    wanting = len(tally.wanting)
    print(f"{len(tally.verdicts)} clusters, {len(tally.workloads)} workloads, {wanting} want a change")
    print(f"Planned: {listed(tally.moves())}")
    for word, held, withheld in (("Withheld", tally.withheld, True), ("Bounded", tally.bounded, False)):
        outcomes = tally.outcomes(withheld=withheld)
        print(f"{word}: {len(held)} ({len(held) / max(1, wanting):.0%})")
        print(f"    {outcomes.total()} tried as wanted: {listed(outcomes)}")
    print(f"Held by: {listed(tally.held_by)}")
    print("Held back, though it works:", *(list(tally.needless_holds()) or ["none"]), sep="\n    ")
    print(f"Deployments that lost the room for their next rollout: {tally.cannot_roll_again}")
    print(f"Clusters harmed: {len(tally.harmed)}", *tally.harms(), sep="\n")


@click.command(help=__doc__)
@click.option("--clusters", default=200, type=click.IntRange(1), help="How many seeds.")
@click.option("--first-seed", default=0, type=click.IntRange(0))
@click.option("--all-at-once", is_flag=True, help="Roll all changes out together, as one merge would.")
@click.option("--pause", is_flag=True, help="Wait before and after a plan is applied, for a look at a seed.")
def main(clusters: int, first_seed: int, all_at_once: bool, pause: bool) -> None:
    if not (FOLDER / "run" / "apiserver.pid").exists():
        raise click.ClickException("needs the lab: run `lab/lab build` and `lab/lab up api`")
    seeds, verdicts, started = range(first_seed, first_seed + clusters), [], time.monotonic()
    oracle = Oracle(Lab.kubeconfig, all_at_once=all_at_once, pause=wait_for_enter if pause else None)
    with oracle, ThreadPoolExecutor(1 if pause else BATCHES_AT_ONCE) as threads:
        for batch in threads.map(oracle.judge, [seeds[at : at + BATCH] for at in range(0, clusters, BATCH)]):
            verdicts += batch
            print(f"{len(verdicts)} clusters after {time.monotonic() - started:.0f} s", file=sys.stderr)
    tally = Tally(verdicts)
    print_tally(tally)
    targets = Targets()
    targets.at_most("Clusters harmed", len(tally.harmed), 0, "", f"of {clusters}, from seed {first_seed}")
    counts = {name: len(getattr(tally, name)) for name in ("workloads", "wanting", "withheld", "bounded")}
    tried = {
        "withheld, and tried": tally.outcomes(withheld=True),
        "bounded, and tried": tally.outcomes(withheld=False),
    }
    sys.exit(targets.finish("admission", counts | tried))


if __name__ == "__main__":
    main()
