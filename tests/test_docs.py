"""The manual's commands run, and its links lead somewhere."""

import os
import re
from pathlib import Path

import pytest

from tests.support.cluster import prometheus_service
from tests.support.demo import put_demos_node
from tests.support.history import History, container
from tests.support.lab import ROOT
from tests.support.laptop import Laptop
from tests.support.manifests import deployment
from tests.support.programs import require

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These need a registry, a Docker engine, a cluster that may be changed, or the lab.
NOT_RUN = (
    "pipx ",
    "docker ",
    "kubectl create",
    "kubectl label",
    "kubectl apply",
    "kubectl -n",
    "lab/",
    "prometheus ",
    "eval ",
)


def commands():
    for page in PAGES:
        for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S):
            for line in block.replace("\\\n", " ").splitlines():
                if (command := " ".join(line.partition(" # ")[0].split())) and not command.startswith(
                    NOT_RUN
                ):
                    yield pytest.param(command, id=f"{page.stem}: {command[:60]}")


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    history = History()
    history.pod("bursty", {"app": container(0.04, 0.02, 0.1, 0.3, "bursts", needs=0.5)})
    with history.served(tmp_path_factory.mktemp("docs")) as server:
        yield server.url


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One for all commands, as a later one may read what an earlier one wrote."""
    made = tmp_path_factory.mktemp("checkout")
    (made / "bursty.yaml").write_text(deployment(name="bursty"))
    return made


@pytest.mark.slow
@pytest.mark.parametrize("command", list(commands()))
def test_a_command_of_the_manual_works(command, cluster, demo, prometheus, folder, tmp_path, monkeypatch):
    put_demos_node(cluster, demo)
    cluster.put(*prometheus_service())
    cluster.ports["prometheus-operated-0"] = int(prometheus.rpartition(":")[2])
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(require("helm")).parent), os.environ["PATH"]]))
    monkeypatch.chdir(folder)
    here = {
        "checkout -n pay": "bursty -n shop",
        "pay/checkout": "shop/bursty",
        "http://localhost:9090": prometheus,
        "localhost:9737": demo.url,
        "--seconds 60": "--seconds 2",
        "helm install": "helm template",
        "lab/workloads.yaml": "bursty.yaml",
        "deploy/helm": f"{ROOT}/deploy/helm",
        "deploy/prometheus": f"{ROOT}/deploy/prometheus",
        "dashboards/": f"{ROOT}/dashboards/",
        "throttlescope demo": "throttlescope demo --help",  # the `demo` fixture is that command, running
    }
    for written, meant in here.items():
        command = command.replace(written, meant)
    done = Laptop(tmp_path, cluster.kubeconfig).run(command)
    assert done.status == (3 if "--max-stall" in command else 0), done.err
    output = re.search(r"(?:--output |>)(\S+)", command)
    assert (folder / output[1]).stat().st_size if output else done.out or done.err


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = (page.parent / path) if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_page_that_the_code_names_exists():
    files = (file for name in ("exporter", "deploy", "benchmarks") for file in (ROOT / name).rglob("*"))
    texts = (file.read_text() for file in files if file.suffix in (".py", ".yaml", ".tpl", ".txt"))
    named = {name for text in texts for name in re.findall(r"(?<![/\w])docs/[\w-]+\.md", text)}
    assert "docs/install.md" in named
    assert not [name for name in named if not (ROOT / name).exists()]
