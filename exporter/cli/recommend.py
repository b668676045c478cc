"""`recommend`."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from exporter.cli import history, options
from exporter.cli.options import option
from exporter.errors import UserError

if TYPE_CHECKING:
    from exporter.advice.plan import Plan
    from exporter.api.plan import PlanDocument
    from exporter.history.usage_chart import UsageCharts

_ROWS = 30  # few enough for the description of a pull request


@dataclass
class PlanOptions:
    """All that is not about reading the history and the cluster."""

    limits: Literal["size", "keep", "remove"]
    percentile: float
    min_history: int | None
    core_price: float | None
    layout: str
    as_json: bool
    output: Path | None
    rows: int | None
    write: Path | None
    deployed_from: tuple[Path, ...]
    dry_run: bool

    def __post_init__(self) -> None:
        if self.as_json:
            self.layout = "json"
        if self.layout == "kustomize" and not self.output:
            raise click.UsageError("--format kustomize needs --output, the folder for the Component")
        if self.layout == "kustomize" and self.write:
            raise click.UsageError("Choose either --write or --format kustomize")
        if self.deployed_from and not self.write:
            raise click.UsageError("--deployed-from needs --write")
        if self.dry_run and not (self.write or self.layout == "kustomize"):
            raise click.UsageError("--dry-run needs --write or --format kustomize")
        if self.dry_run and self.layout not in ("table", "kustomize") and not self.output:
            raise click.UsageError(f"--dry-run prints the diff, so pass --output for the {self.layout}")
        if (file := self.output_file) and (file.is_dir() or not file.parent.is_dir()):
            raise click.UsageError(f"--output {file} is not a file in a folder that exists")

    @property
    def output_file(self) -> Path | None:
        """For a Component, --output is a folder, and the plan goes to standard output."""
        return None if self.layout == "kustomize" else self.output


@click.command()
@history.source("14d")
@option(
    "--limits",
    type=click.Choice(["size", "keep", "remove"]),
    default="size",
    help="What to do with CPU limits: `size` sets them to meet the target, `keep` does not change them, and "
    "`remove` removes them where the cluster allows it.",
)
@option(
    "--percentile",
    type=options.number(50, 100),
    default="95",
    metavar="P",
    help="Size each request to cover this percentile of five-minute usage, from 50 to 100.",
)
@option(
    "--min-history",
    type=history.duration,
    metavar="DURATION",
    help="Do not change a container that has less history than this, such as 3d. For a Job, the history is "
    "the time from its first run to its last.  [default: 12h, or half of the window if that is less]",
)
@option(
    "--core-price",
    type=options.number(0, 1e9),
    metavar="PRICE",
    help="The price of one core for a month, such as 25. With it, the plan shows savings and costs.",
)
@option(
    "--format",
    "layout",
    type=click.Choice(["table", "markdown", "html", "json", "kustomize"]),
    default="table",
    help="The output format. `html` is a single page with charts. `kustomize` writes a Kustomize Component "
    "into the folder that --output names.",
)
@options.as_json
@option(
    "--output",
    "-o",
    type=click.Path(path_type=Path),
    help="Write the plan to this file instead of standard output. For `kustomize`, this is a folder.",
)
@option(
    "--rows",
    type=click.IntRange(0),
    metavar="N",
    help="Show at most this many workloads in each list. 0 shows all. JSON always has all.  "
    f"[default: {_ROWS}, or all for html]",
)
@option(
    "--write",
    type=click.Path(exists=True, path_type=Path),
    help="Apply the plan to the files under this path: manifests, Kustomize patches, Helm values, and lines "
    "with a `throttlescope:` comment.",
)
@option(
    "--deployed-from",
    type=click.Path(exists=True, path_type=Path),
    multiple=True,
    help="With --write, edit only what is deployed from this folder or Helm values file, such as "
    "clusters/prod. Use it if the repository describes several clusters. It can be repeated.",
)
@option(
    "--dry-run",
    is_flag=True,
    help="With --write or --format kustomize, print the diff instead of changing the files.",
)
@options.bundle("chosen", PlanOptions)
def recommend(source: history.HistoryOptions, chosen: PlanOptions) -> None:
    """Plan every workload's CPU request, limit and HPA target.

    With a kubeconfig, each change is checked against the workload's HPAs, LimitRanges, quotas, nodes and
    annotations. A change that would do harm is made smaller or withheld.

    --write applies the plan to the files in your Git checkout. The command never changes the cluster.
    """
    from exporter.answers.plan import make_plan
    from exporter.gitops import delivery, files, transaction
    from exporter.gitops.rewrite import Rewrite
    from exporter.kube.kubeconfig import default_kubeconfig
    from exporter.render.plan.document import document
    from exporter.render.terminal import console

    reader = source.open_reader(
        limits=chosen.limits, percentile=chosen.percentile, min_history_seconds=chosen.min_history or 0
    )
    fleet, edits_files = reader.fleet, bool(chosen.write) or chosen.layout == "kustomize"
    reader.charts = {} if chosen.layout == "html" else None
    if edits_files:
        fleet.require_one_cluster("manifests are written for one")
    # A plan is for other people too, whose default kubeconfig is in another place.
    kubeconfig = None if source.kubeconfig == default_kubeconfig() else source.kubeconfig
    with console.counting("Reading workloads", len(fleet.names)) as advance:
        plan = make_plan(reader, chosen.core_price, kubeconfig, advance)
    changes, warnings = plan.changes, plan.warnings

    rewrite = Rewrite()
    if edits_files and (fleet.scope.prometheus.is_partial or fleet.merged_by):
        raise UserError(f"No manifest was edited: {fleet.warnings[0].rstrip('.')}", "Fix that, and try again")
    destination = chosen.write or chosen.output or Path()
    warnings += transaction.recover(destination, dry_run=chosen.dry_run) if edits_files else []
    if chosen.write:
        cluster = delivery.in_cluster(changes, reader)
        rewrite = delivery.in_place(changes, cluster, chosen.write, chosen.deployed_from, console.counting)
    elif edits_files and chosen.output:
        rewrite = delivery.as_component(changes, delivery.in_cluster(changes, reader), chosen.output)
    warnings += rewrite.warnings
    shown = document(plan, rewrite.outcomes, rewrite.helm_values)

    if chosen.dry_run:
        for file, text in rewrite.texts.items():
            click.echo(files.diff(file, text).encode(errors="surrogateescape"), nl=False)
    else:
        transaction.replace_all(destination, rewrite.texts)
    _show(shown, plan, reader.charts or {}, chosen)


def _show(shown: "PlanDocument", plan: "Plan", charts: "UsageCharts", chosen: PlanOptions) -> None:
    from exporter.api.document import write_json
    from exporter.render.plan import markdown, page, terminal
    from exporter.render.terminal import console

    path = chosen.output_file
    rows = _ROWS if chosen.rows is None else chosen.rows
    if chosen.dry_run and not path:
        screen = console.output(stderr=True)
        console.print_lines(screen, terminal.dry_run(shown, screen.width))
        return
    with click.open_file(
        path or "-", "w", encoding="utf-8" if path or not sys.stdout.isatty() else None
    ) as file:
        if chosen.layout == "json":
            write_json(shown, file)
        elif chosen.layout == "markdown":
            file.write(markdown.markdown(shown, rows))
        elif chosen.layout == "html":
            file.write(page.page(shown, plan, charts, chosen.rows or 0))
        else:
            screen = console.output()
            screen.file = file
            console.print_lines(screen, terminal.lines(shown, rows, screen.width))
