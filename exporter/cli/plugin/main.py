"""The entry points of the kubectl plugin."""

import os
import sys

import click
from click.shell_completion import ShellComplete, get_completion_class

from exporter import __version__, logs
from exporter.cli import options, recommend, report
from exporter.cli.main import run
from exporter.cli.plugin import explain, record, top
from exporter.cli.plugin.history import on_the_cluster

_EXECUTABLE = "kubectl-throttlescope"
_COMPLETE = "_KUBECTL_THROTTLESCOPE_COMPLETE"
_BEFORE_THE_COMMAND = ("-n", "--namespace", "--context", "--kubeconfig")
_NO_FILES, _FILES = ":4", ":0"  # how kubectl is told whether the shell may offer files


class _Plugin(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """As with kubectl, the options for the cluster may come before the command."""
        at = 0
        while at < len(args) and args[at].partition("=")[0] in _BEFORE_THE_COMMAND:
            at += 1 if "=" in args[at] else 2
        return super().parse_args(ctx, [*args[at : at + 1], *args[:at], *args[at + 1 :]])


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a shell completion script for `kubectl-throttlescope`.

    You do not need it for `kubectl throttlescope`, which kubectl 1.26 and later complete by themselves.
    """
    script = get_completion_class(shell)
    assert script is not None
    click.echo(script(plugin, {}, _EXECUTABLE, _COMPLETE).source())


@click.group(
    cls=_Plugin,
    commands=[
        top.top,
        explain.explain,
        record.record,
        on_the_cluster(report.report),
        on_the_cluster(recommend.recommend),
        completion,
    ],
    context_settings=options.GROUP_SETTINGS,
    epilog="Start with: kubectl throttlescope explain deploy/NAME -n NAMESPACE",
)
@click.version_option(__version__, message="throttlescope %(version)s")
def plugin() -> None:
    """Show how much time a workload lost to CPU throttling, why, and which limit would stop it.

    It works on the cluster of the current context, and never changes it.
    """
    logs.configure(timestamps=False)


def main() -> None:
    run(plugin, _EXECUTABLE if _COMPLETE in os.environ else "kubectl throttlescope")


def complete() -> None:
    """kubectl passes the words after the plugin's name. The last is the one to complete."""
    *words, unfinished = sys.argv[1:] or [""]
    option, equals, value = unfinished.partition("=") if unfinished.startswith("--") else ("", "", "")
    if equals:
        words, unfinished = [*words, option], value
    found = ShellComplete(plugin, {}, _EXECUTABLE, _COMPLETE).get_completions(words, unfinished)
    for each in found:
        if each.type == "plain":
            click.echo(f"{each.value}\t{each.help}" if each.help else each.value)
    click.echo(_NO_FILES if found and all(each.type == "plain" for each in found) else _FILES)


if __name__ == "__main__":
    main()
