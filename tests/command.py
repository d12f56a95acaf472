"""Running the command as a user would."""

import json
import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "upslope"]


def run(*arguments, cwd=None, **environment):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True, check=False)


def answer(*arguments, **options):
    finished = run(*arguments, "--json", **options)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)
