"""The script of the weekly pull request, with a real Git remote and stand-ins for `gh` and the plan."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.lab import ROOT, run
from tests.support.manifests import save
from tests.support.programs import require

WEEKLY = ROOT / "deploy" / "weekly"
PROGRAMS = {
    "throttlescope": """
        for description; do :; done
        echo "# Resize $PLAN" >"$description"
        eval "$PLAN"
    """,
    "gh": """
        for last; do :; done
        [ "$2" = list ] || echo "$2" >>"$HOME/calls"
        case "$2 $3" in
          "list "*) [ -z "${GH_IS_DOWN:-}" ] || exit 1; [ ! -e "$HOME/pull-request" ] || echo 7 ;;
          "create "* | "edit 7") cat "$last" >"$HOME/pull-request" ;;
          "close 7") rm "$HOME/pull-request" ;;
          *) exit 1 ;;
        esac
    """,
    "helm": "",
    "kubectl": "",
}
EDIT, OTHER_EDIT, NOTHING = "echo 2 >apps/web.yaml", "echo 3 >apps/web.yaml", "true"


class Repository:
    def __init__(self, home):
        self.home, self.remote = home, home / "remote.git"
        self.programs = save(home / "bin", {name: f"#!/bin/sh\n{text}" for name, text in PROGRAMS.items()})
        for each in self.programs.iterdir():
            each.chmod(0o755)
        for name in ("git", "cat", "rm", "sed", "mktemp"):
            (self.programs / name).symlink_to(shutil.which(name))
        self.environment = {"PATH": str(self.programs), "HOME": str(home), "KUBECONFIG": os.devnull}
        self.git("init", "--bare", "--initial-branch=main", self.remote, cwd=home)
        self.commit("main", {"apps/web.yaml": "1\n"})

    def git(self, *arguments, cwd=None):
        command = ["git", "-c", "user.name=dev", "-c", "user.email=dev@example.com", *arguments]
        options = {"cwd": cwd or self.remote, "env": self.environment, "text": True}
        return subprocess.run(command, capture_output=True, check=True, **options).stdout.strip()

    def checkout(self, *options):
        folder = Path(tempfile.mkdtemp(dir=self.home))
        self.git("clone", "--depth=1", *options, self.remote.as_uri(), folder)
        return folder

    def commit(self, branch, files):
        folder = save(self.checkout(*[f"--branch={branch}"] * (branch != "main")), files)
        for command in (["add", "--all"], ["commit", "--message=Edit"], ["push", "origin", f"HEAD:{branch}"]):
            self.git(*command, cwd=folder)

    def week(self, plan, folder=None, **variables):
        environment = self.environment | {"PLAN": plan} | variables
        options = {"cwd": folder or self.checkout(), "env": environment, "text": True}
        return subprocess.run([WEEKLY / "pull-request", "apps"], capture_output=True, **options)

    @property
    def state(self):
        """The branches, and what `gh` was told to do."""
        calls = self.home / "calls"
        branches = self.git("for-each-ref", "--format=%(refname:short) %(objectname)").splitlines()
        return dict(map(str.split, branches)), calls.read_text().split() if calls.exists() else []


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path)


@pytest.fixture
def opened(repository):
    done = repository.week(EDIT)
    assert done.returncode == 0, done.stderr
    return repository


def test_a_plan_of_only_new_files_opens_a_pull_request(repository):
    assert repository.week("echo new >apps/patch.yaml").returncode == 0
    assert repository.git("diff", "--name-status", "main", "cpu-plan") == "A\tapps/patch.yaml"
    assert repository.state[1] == ["create"]


def test_no_change_opens_nothing_but_shows_the_plan(repository):
    before, summary = repository.state, repository.home / "summary"
    done = repository.week(NOTHING, GITHUB_STEP_SUMMARY=str(summary))
    assert (done.returncode, repository.state) == (0, before)
    assert done.stdout == summary.read_text() == "# Resize true\n"


def test_the_open_pull_request_gets_the_new_plan_on_top_of_the_new_base(opened):
    opened.commit("main", {"other.yaml": ""})
    assert opened.week(OTHER_EDIT).returncode == 0
    assert opened.git("show", "cpu-plan:apps/web.yaml") == "3"
    assert opened.git("rev-parse", "cpu-plan^") == opened.git("rev-parse", "main")
    assert (opened.home / "pull-request").read_text() == f"# Resize {OTHER_EDIT}\n"
    assert opened.state[1] == ["create", "edit"]


def test_the_same_files_are_not_pushed_again(opened):
    branches, _ = opened.state
    assert opened.week(f"{EDIT}; true").returncode == 0  # under another title
    assert opened.state == (branches, ["create", "edit"])


def test_a_pull_request_that_is_no_longer_needed_is_closed(opened):
    assert opened.week(NOTHING).returncode == 0
    branches, calls = opened.state
    assert ([*branches], calls) == (["main"], ["create", "close"])


def test_a_branch_without_a_pull_request_gets_one(opened):
    (opened.home / "pull-request").unlink()
    assert opened.week(EDIT).returncode == 0
    assert opened.state[1] == ["create", "create"]


@pytest.mark.parametrize(
    ("plan", "variables"),
    [
        ("exit 1", {}),
        (f"{OTHER_EDIT}; exit 1", {}),
        (OTHER_EDIT, {"GH_IS_DOWN": "1"}),
        (OTHER_EDIT, {"KUBECONFIG": ""}),
        (OTHER_EDIT, {"PLAN_BRANCH": "main"}),
    ],
)
def test_a_failed_run_changes_nothing(opened, plan, variables):
    before = opened.state
    assert opened.week(plan, **variables).returncode == 1
    assert opened.state == before


@pytest.mark.parametrize("program", ["helm", "kubectl"])
def test_a_missing_program_is_named_and_closes_nothing(opened, program):
    before = opened.state
    (opened.programs / program).unlink()
    assert f"{program} is" in opened.week(NOTHING).stderr
    assert opened.state == before


@pytest.mark.parametrize("plan", [OTHER_EDIT, NOTHING])
def test_a_persons_commit_is_never_lost(opened, plan):
    opened.commit("cpu-plan", {"apps/web.yaml": "mine"})
    before = opened.state
    assert "Someone else" in opened.week(plan).stderr
    assert opened.state == before


def test_stray_files_of_a_used_checkout_are_not_pushed(repository):
    assert "fresh" in repository.week(EDIT, save(repository.checkout(), {"apps/stray": ""})).stderr
    assert [*repository.state[0]] == ["main"]


def test_actionlint_accepts_the_workflow():
    assert run(require("actionlint"), WEEKLY / "workflow.yaml") == ""
