"""Runs the examples in a page of the manual. As a program, rewrites their output in place.

A fence with a title writes that file. In a `console` fence each `$ ` line is run, and `...` stands
for lines left out. A `python` fence is executed, and an untitled `dt` fence must parse.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import dtdsl

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def is_shown_by(output, shown):
    parts = (
        r"(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in shown.splitlines()
    )
    return re.fullmatch("".join(parts), output) is not None


def with_real_output(page, folder):
    """The page's text, with the output of each command that does not print what is shown."""
    shutil.copytree(ROOT / "specs", folder / "specs")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    names = {}

    def run(command):
        done = subprocess.run(
            command[1],
            shell=True,
            env=os.environ | {"PATH": path},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        output = re.sub(r"notice\[compiling\].*\n", "", done.stdout)
        return command[0] if is_shown_by(output, command[2]) else f"$ {command[1]}\n{output}"

    def follow(fence):
        language, title, body = fence.groups()
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(body, "utf-8")
        elif language == "dt":
            dtdsl.parse(body)
        elif language == "python":
            exec(compile(body, str(page), "exec"), names)
        elif language == "console":
            return f"```console\n{COMMAND.sub(run, body)}```"
        return fence[0]

    text = page.read_text("utf-8")
    with chdir(folder):
        return FENCE.sub(follow, text)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            Path(name).write_text(with_real_output(Path(name), Path(scratch)), "utf-8")
