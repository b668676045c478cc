"""Released command lines still parse."""

import pytest

from exporter.cli.main import throttlescope
from exporter.cli.plugin.main import plugin
from tests.released.saved import files, saved

GROUPS = {"options.json": throttlescope, "plugin-options.json": plugin}
UNLESS_SAVED = {"required": False, "is_flag": False, "environment": [], "choices": [], "default": None}
DEFAULTS_SINCE = {("recommend", "--window"): "14d"}  # one week's plan followed noise
COMMANDS = [(*file, command) for file in files("*options.json") for command in saved(*file)]


@pytest.mark.parametrize(("release", "file", "command"), COMMANDS)
def test_options_keep_their_names_defaults_and_variables(release, file, command):
    today = {flag: option for option in GROUPS[file].commands[command].params for flag in option.opts}
    released = [UNLESS_SAVED | option for option in saved(release, file)[command]]
    for before in released:
        for flag in before["flags"]:
            option = today[flag]
            assert option.is_flag == before["is_flag"], flag
            assert option.multiple or not before.get("multiple"), flag
            assert set(before["environment"]) <= set(option.envvar or ()), flag
            assert set(before["choices"]) <= set(getattr(option.type, "choices", ())), flag
            assert DEFAULTS_SINCE.get((command, flag), before["default"]) in (None, option.default), flag
    required = {flag for option in released if option["required"] for flag in option["flags"]}
    assert {flag for flag, option in today.items() if option.required and flag[0] == "-"} <= required
