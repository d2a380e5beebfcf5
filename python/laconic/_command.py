"""Runs the laconic command. Keywords become flags, so its own parser checks them."""

import csv
import io
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from laconic._bridge import PROGRAM, BridgeError, describe_death, environment

PREFIX = "laconic: "
UNCERTIFIED = 3
# How often a caller that follows a command's progress is given a turn.
WATCH_SECONDS = 0.2
# These flags take one value at a time, so a list repeats them. A dict repeats any flag.
REPEATED = frozenset(["cut", "restart", "sweep"])


def flags(keywords: Mapping[str, object]) -> list[str]:
    """Spell keywords as flags: no_intercept=True is --no-intercept, and None is left out."""
    args = []
    for keyword, value in keywords.items():
        if value is None:
            continue
        flag = "cost" if keyword == "C" else keyword.replace("_", "-")
        if flag == "header" and isinstance(value, bool | np.bool_):
            value = "yes" if value else "no"
        values = [value]
        if isinstance(value, Mapping):
            values = [f"{_spell(key)}={_spell(each)}" for key, each in value.items()]
        elif flag in REPEATED and isinstance(value, list | tuple):
            values = list(value)
        args += [f"--{flag}={_spell(each)}" for each in values]
    return args


def _spell(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Iterable) and not isinstance(value, str):
        line = io.StringIO()
        csv.writer(line).writerow(map(_spell, value))
        return line.getvalue().removesuffix("\r\n")
    return str(value)


@dataclass
class Output:
    """What a command printed, and whether the model that it wrote, if any, is certified."""

    text: str
    notices: list[str]
    certified: bool


def run(
    args: Sequence[str],
    names: Mapping[str, str] | None = None,
    watch: Callable[[], None] | None = None,
) -> Output:
    """Run a command, and raise ValueError with its message if it refuses.

    names gives the words that stand for temporary files in messages. watch is called now and then.
    """
    with subprocess.Popen(
        [PROGRAM, *args],
        env=environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            text, errors = _wait(process, watch)
        finally:
            process.kill()
            process.wait()
    errors = rename(errors, names or {})
    # The Go runtime exits with 2 too, but its report lacks the command's last line.
    errors, usage, _ = errors.partition("\nRun 'laconic ")
    code = process.returncode
    if code not in (0, 1, UNCERTIFIED) and not usage:
        raise BridgeError(describe_death(code, errors))
    messages = [message.strip() for message in f"\n{errors}".split(f"\n{PREFIX}")[1:]]
    if code in (0, UNCERTIFIED):
        return Output(text, messages, code == 0)
    tell(messages[:-1])
    raise ValueError(messages[-1] if messages else errors)


def _wait(process: "subprocess.Popen[str]", watch: Callable[[], None] | None) -> tuple[str, str]:
    while watch:
        try:
            return process.communicate(timeout=WATCH_SECONDS)
        except subprocess.TimeoutExpired:
            watch()
    return process.communicate()


def rename(message: str, names: Mapping[str, str]) -> str:
    """Replace the paths of temporary files in a message."""
    for path, name in names.items():
        message = message.replace(path, name)
    return message


def tell(notices: Iterable[str]) -> None:
    """Print notices on standard error, as the command does."""
    for notice in notices:
        print(PREFIX + notice, file=sys.stderr)


def certify(method: str | os.PathLike[str] | None = None, **options: object) -> dict[str, Any]:
    """Prove a first-order method's worst-case rate, as `laconic certify` does.

    method is a built-in method's name, or a file. Each keyword is one of the command's flags, and
    the result is the object that --json prints:

        >>> round(laconic.certify("ef21", mu=0.1, L=1, eps=0.25)["rate"], 6)
        0.884808
    """
    output = run(["certify", *flags({"method": method, **options}), "--json"])
    tell(output.notices)
    result: dict[str, Any] = json.loads(output.text)
    return result
