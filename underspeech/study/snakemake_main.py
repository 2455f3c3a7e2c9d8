"""Snakemake's own command, without the two lines that it writes before it has read our Snakefile."""

import sys
from typing import Any

from snakemake import cli
from snakemake.logging import logger


def _print(*parts: object, **options: Any) -> None:
    if not (parts and str(parts[0]).startswith("Using workflow specific profile")):
        print(*parts, **options)


if __name__ == "__main__":
    cli.print = _print
    logger.addFilter(lambda record: not str(record.msg).startswith("Assuming unrestricted"))
    sys.argv[0] = "snakemake"  # for its messages on usage
    cli.main()
