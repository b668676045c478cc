"""How much of a real repository `recommend --write` edits, and whether it edits anything wrongly.

It renders one cluster of CHECKOUT, makes up a history in which every workload should change, runs the
command on a copy, and renders again. ENTRY says how that cluster is deployed: a folder, or a chart and
then its values files, from the checkout's root. Without one, it takes the likeliest.
"""

import sys
from pathlib import Path

import click

from benchmarks.repository.builds import BuildError
from benchmarks.repository.copies import git
from benchmarks.repository.entries import Entry
from benchmarks.repository.judge import judge
from benchmarks.targets import Targets


@click.command(help=__doc__)
@click.argument("checkout", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.argument("entry", nargs=-1)
@click.option("--origin", metavar="URL", help="The repository's own URL, if it was cloned from a mirror.")
@click.option("--result", "file", type=Path, help="A JSON file into which the result is merged.")
def main(checkout: Path, entry: tuple[str, ...], origin: str | None, file: Path | None) -> None:
    paths = [str(Path(each)) for each in entry]
    origin = origin or git(checkout, "remote", "get-url", "origin")
    try:
        result = judge(checkout, origin, Entry(paths[0], tuple(paths[1:])) if paths else None)
    except BuildError as error:
        raise click.ClickException(str(error)) from None
    key, targets = f"{checkout.name}@{git(checkout, 'rev-parse', 'HEAD')[:10]}", Targets()
    print(key)
    result.show(targets)
    if file:
        result.merge_into(file, key)
    sys.exit(targets.finish(None))


if __name__ == "__main__":
    main()
