"""The flags of each command. No other module of the library knows about absl."""

import os
import textwrap
from pathlib import Path
from typing import Any

from absl import flags

from jaxpinn import __version__
from jaxpinn.errors import InputError, require_choice, unknown
from jaxpinn.recipes import PLUGGABLE, RECIPES, SETTINGS

COMMANDS = {
    "solve": "Train on a problem; the same command again resumes it.",
    "predict": "Evaluate a solution at the points of a file.",
    "advise": "Say whether a plain PINN or gPINN suits a problem, and why.",
    "problems": "List the built-in problems.",
}
REQUIRED = {
    "solve": ["problem", "workdir"],
    "predict": ["workdir", "points", "output"],
    "advise": ["problem"],
}
# A shell leaves the ~ of --output=~/u.csv.
PATHS = "problem", "workdir", "points", "output", "init", "replay", *PLUGGABLE
DEFINERS: dict[Any, Any] = {
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    bool: flags.DEFINE_boolean,
    str: flags.DEFINE_string,
    list: flags.DEFINE_multi_string,
}
OWN_FLAGS: dict[str, list[tuple[str, Any, str]]] = {
    "solve": [
        ("problem", str, "A built-in problem's name, or file.py:name for your own."),
        ("workdir", str, "The folder for checkpoints, plots and result.json."),
        ("constant", list, "name=value, the target value of a constant; may be repeated."),
        ("recipe", str, f"One of {', '.join(RECIPES)}; fast by default."),
        ("time_limit", float, "Seconds for the solve; without one it ends when progress does."),
        ("tolerance", float, "The relative error that counts as converged; 1e-3 by default."),
        ("stop_at", float, "End as soon as the estimated error is below this."),
        ("init", str, "The folder of an earlier solve, whose networks to start from."),
        ("replay", str, "The folder of a solve with these flags, to repeat to the same bits."),
        ("gpinn", list, "The weight of gPINN's penalties, or coordinate=weight; may be repeated."),
        ("labels", int, "Add this many values of a built-in problem's reference as data."),
        ("seed", int, "The random seed; 0 by default."),
        ("seeds", int, "Train this many seeds together, from --seed on."),
        ("dtype", str, "float64 (the default, except on a TPU) or float32."),
        ("distributed", bool, "Join the processes of a cluster job through jax.distributed."),
    ],
    "predict": [
        ("workdir", str, "The folder of a solve, or of a saved solution."),
        ("points", str, "A text, Excel, NPZ or MATLAB file with a column for each coordinate."),
        ("output", str, "The CSV, TSV, NPZ, VTK or VTU file to write, or /dev/stdout."),
        ("quantity", list, "A field or derivative to write, such as u_x; all fields by default."),
        ("problem", str, "file.py:name, if the solution needs your problem's functions."),
        ("constant", list, "name=value, for --problem; those of the solve's flags by default."),
    ],
    "problems": [],
}
OWN_FLAGS["advise"] = [
    *(flag for flag in OWN_FLAGS["solve"] if flag[0] in ("problem", "constant", "recipe", "seed")),
    ("pilot", bool, "Train both for the same time, and compare their residuals on fresh points."),
    ("time_limit", float, "Seconds for each run of the pilot; 20 by default."),
]


def parse(argv: list[str]) -> tuple[str | None, dict[str, Any]]:
    """The command and the flags that were given; no command after printing help or the version."""
    words = [word for word in argv if word in COMMANDS] or [w for w in argv if w[:1] != "-"]
    wants_help = not argv or bool({"-h", "--help", "--helpfull", "help"} & set(argv))
    if "--version" in argv or wants_help:
        print(_help(words[0] if words else "") if wants_help else f"jaxpinn {__version__}")
        return None, {}
    require_choice("command", command := words[0] if words else "", COMMANDS)
    values = flags.FlagValues()
    for name, kind, meaning in _flags(command):
        DEFINERS[kind](name, None, meaning, flag_values=values)
    try:
        extra = values(["jaxpinn", *argv])[1:]
    except flags.UnrecognizedFlagError as error:
        raise unknown("flag", f"--{error.flagname}", [f"--{name}" for name in values]) from None
    except (flags.Error, UnicodeError) as error:
        raise InputError(f"{str(error).removeprefix('ERROR:: ')}.") from None
    if extra := [word for word in extra if word != command]:
        raise InputError(f"Unexpected argument {extra[0]!r}; flags are written --name=value.")
    given = {name: value for name, value in values.flag_values_dict().items() if value is not None}
    for name in REQUIRED.get(command, []):
        if not given.get(name):
            raise InputError(f"{command} needs --{name}: {values[name].help}")
    paths = [name for name in PATHS if isinstance(given.get(name), str)]  # solve's --points counts
    return command, given | {name: os.path.expanduser(given[name]) for name in paths}


def flagfile(given: dict[str, Any]) -> str:
    """Flags that repeat a run from any folder."""
    folders = given.keys() & {"workdir", "init", "replay"}
    absolute = {flag: os.path.abspath(given[flag]) for flag in folders}
    for flag in given.keys() & {"problem", *PLUGGABLE}:
        path, colon, name = given[flag].rpartition(":")
        absolute[flag] = f"{os.path.abspath(path)}:{name}" if colon else name
    lines = [
        f"--{flag}={item}"
        for flag, value in {**given, **absolute}.items()
        for item in (value if isinstance(value, list) else [value])
    ]
    if any(len(line.splitlines()) > 1 for line in lines):
        raise InputError("A flag's value cannot hold a line break.")
    return "".join(f"{line}\n" for line in lines)


def recorded(flag: str, path: Path) -> list[str]:
    """A flag's values in a file that `flagfile` made, if there is one."""
    lines = path.read_text("utf-8", "replace").splitlines() if path.is_file() else []
    return [line.partition("=")[2] for line in lines if line.startswith(f"--{flag}=")]


def assignments(flag: str, items: list[str]) -> dict[str, float]:
    """Read repeated `--flag=name=number`."""
    pairs = {}
    for item in items:
        name, _, number = item.partition("=")
        try:
            pairs[name.strip()] = float(number)
        except ValueError:
            raise InputError(f"--{flag} must be name=number; got {item!r}.") from None
    return pairs


def _flags(command: str) -> list[tuple[str, Any, str]]:
    found = list(OWN_FLAGS[command])
    for name, spec in SETTINGS.items() if command in ("solve", "advise") else ():
        choices = f" One of {', '.join(spec.metadata['choices'])}." * bool(spec.metadata["choices"])
        choices += " Yours is file.py:name." * (name in PLUGGABLE)
        defaults = "; ".join(f"{key}: {getattr(recipe, name)}" for key, recipe in RECIPES.items())
        kind = str if name in PLUGGABLE else spec.type
        found.append((name, kind, f"{spec.metadata['help']}{choices} ({defaults})"))
    return found


def _help(command: str) -> str:
    if command not in COMMANDS:
        lines = [f"  {name:10}{meaning}" for name, meaning in COMMANDS.items()]
        return "\n".join(["Usage: jaxpinn COMMAND [--flag=value]...", "", *lines, "",
                          "jaxpinn COMMAND --help lists a command's flags."])  # fmt: skip
    entries = [*_flags(command), ("flagfile", str, "A file of flags, one a line.")]
    lines = [
        textwrap.fill(meaning, 100, initial_indent=f"  --{name:26}", subsequent_indent=" " * 30)
        for name, _, meaning in entries
    ]
    return "\n".join([f"jaxpinn {command}: {COMMANDS[command]}", "", *lines])
