"""labelmill as users install it: resolved afresh from pyproject.toml, with none of our pins."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
RESOLUTIONS = {"newest": "highest", "minimum": "lowest-direct"}


class Environment:
    """A virtual environment."""

    def __init__(self, folder):
        self.python = folder / "bin" / "python"
        self.labelmill = folder / "bin" / "labelmill"
        self.variables = {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}
        if folder != Path(sys.prefix):
            self.variables["PYTHONPATH"] = ""

    def run(self, *command, status=0, env=None, **options):
        """Runs one of its programs, and checks the exit status. Standard output and error are both returned."""
        variables = os.environ | self.variables | {name: str(value) for name, value in (env or {}).items()}
        command = [self.python.with_name(command[0]), *map(str, command[1:])]
        done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=1800, **options)
        assert done.returncode == status, done.stdout[-6000:] + done.stderr[-6000:]
        return done.stdout + done.stderr

    def versions(self):
        packages = json.loads(uv("pip", "list", "--python", self.python, "--format", "json"))
        return {package["name"]: package["version"] for package in packages}


PINNED = Environment(Path(sys.prefix))


def uv(*arguments):
    done = subprocess.run([sys.executable, "-m", "uv", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextlib.contextmanager
def installed(extras, versions):
    """An environment with `labelmill[extras]`, at its `newest` or `minimum` versions."""
    with tempfile.TemporaryDirectory() as folder:
        uv("venv", "--no-project", "--python", sys.executable, folder)
        environment = Environment(Path(folder))
        options = ["--python", environment.python, "--resolution", RESOLUTIONS[versions]]
        uv("pip", "install", *options, "--reinstall-package", "labelmill", f"{ROOT}[{extras}]")
        yield environment
