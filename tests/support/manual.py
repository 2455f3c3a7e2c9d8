"""The manual's code blocks, and running its commands."""

import re
import shlex
import sys

from support.folders import COMMAND
from support.real_data import CHECKOUT

_PROGRAMS = {"underspeech": COMMAND, "python": sys.executable, "rm": "rm"}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / page).read_text(), re.DOTALL)


def run_commands(folder, page):
    run_block(folder, "".join(blocks(page, "sh")))


def run_block(folder, block):
    for program, *arguments in filter(None, (shlex.split(line, comments=True) for line in block.splitlines())):
        if program in _PROGRAMS:
            folder.command(*arguments, program=_PROGRAMS[program])
