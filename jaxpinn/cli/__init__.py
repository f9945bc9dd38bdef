"""The command line: `jaxpinn solve`, `predict`, `advise` and `problems`."""

import logging
import signal
import sys
from typing import NoReturn

from jaxpinn.cli.flags import parse
from jaxpinn.errors import InputError, StorageError


def main(argv: list[str]) -> int:
    """The exit code: 0 for an answer, 1 for a failure, 2 for a mistake, 128 + n for signal n."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("jaxpinn: %(message)s"))
    logging.getLogger("jaxpinn").handlers = [handler]
    logging.getLogger("jaxpinn").propagate = False
    for library in "absl", "asyncio":  # Orbax logs a traceback for an error that it also raises
        logging.getLogger(library).setLevel(logging.CRITICAL)
    try:
        command, flags = parse(argv)
        if command is None:
            return 0
        from jaxpinn.cli import commands

        return getattr(commands, command)(flags)
    except (InputError, StorageError) as error:
        print(f"jaxpinn: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def run() -> NoReturn:
    sys.exit(main(sys.argv[1:]))
