"""Rewrites PromQL so that, evaluated at one time, it answers for a later one."""

import re

_UNITS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}
_STRING = r'"(?:[^"\\]|\\.)*"'
_NAME = r"[a-zA-Z_:][\w:]*"
_MATCHERS = rf'\{{(?:{_STRING}|[^"}}])*\}}'
_TOKEN = re.compile(
    rf"""
      (?P<clock> \btime\(\) )
    | {_STRING} | \[[^\]]*\] | \d[\w.]*
    | (?: by | without | on | ignoring | group_left | group_right ) \s* \( (?: {_STRING} | [^")] )* \)
    | (?: and | or | unless | bool | offset | group_left | group_right | Inf | NaN ) \b
    | {_NAME} (?= \s* \( | \s+ (?: by | without ) \b )  # a function or an aggregation
    | (?P<selector> (?: {_NAME} (?:{_MATCHERS})? | {_MATCHERS} ) (?: \[[^\]]*\] )? )
      (?: \s+ offset \s+ (?P<offset> -?\w+ ) )?
    """,
    re.VERBOSE,
)


def looking_ahead(expression: str, milliseconds: int) -> str:
    """The expression must not use `@`. The steps of a subquery move with it, so they lose their phase."""

    def moved(token: re.Match[str]) -> str:
        if token["clock"]:
            return f"(time() + {milliseconds / 1000})"
        if not token["selector"]:
            return token[0]
        offset = _milliseconds(token["offset"] or "") - milliseconds
        return f"{token['selector']} offset {offset}ms" if offset else token["selector"]

    return _TOKEN.sub(moved, expression) if milliseconds else expression


def _milliseconds(duration: str) -> int:
    length = sum(int(count) * _UNITS[unit] for count, unit in re.findall(r"(\d+)([a-z]+)", duration))
    return -length if duration.startswith("-") else length
