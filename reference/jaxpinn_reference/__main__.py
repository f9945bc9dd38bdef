"""Prints the accuracy and cost of the numerical references."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile

from jaxpinn_reference.accuracy import PUBLISHED, agreement, cases, self_convergence


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m jaxpinn_reference", description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--only", choices=PUBLISHED, help="measure one problem")
    mode.add_argument(
        "--compare", type=Path, metavar="FOLDER", help="compare with its .npz solutions instead"
    )
    arguments = parser.parse_args(argv)
    if arguments.compare is None:
        print_convergence([arguments.only] if arguments.only else list(PUBLISHED))
    elif paths := sorted(arguments.compare.glob("*.npz")):
        print_agreement(paths)
    else:
        parser.error(f"no .npz files in {arguments.compare}")


def print_convergence(names: Sequence[str]) -> None:
    print(f"{'problem':<18}{'constants':<32}{'relative L2':>12}{'seconds':>9}")
    for name in names:
        for constants in cases(name):
            error, seconds = self_convergence(name, constants)
            label = " ".join(f"{constant}={value:.4g}" for constant, value in constants.items())
            print(f"{name:<18}{label:<32}{error:>12.1e}{seconds:>9.2f}", flush=True)


def print_agreement(paths: Sequence[Path]) -> None:
    print(f"{'file':<32}{'relative L2':>12}")
    for path in paths:
        try:
            print(f"{path.name:<32}{agreement(path):>12.1e}", flush=True)
        except (ValueError, KeyError, OSError, EOFError, BadZipFile) as error:
            print(f"{path.name:<32} skipped: {error}")


if __name__ == "__main__":
    main()
