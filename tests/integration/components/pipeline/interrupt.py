"""interrupt.py kill|full PROJECT SCRATCH STRIDE ARGUMENT... breaks a command at each of its writes in turn.

For every STRIDE-th time that the command changes the store, a copy of the project is made in SCRATCH, and the
command runs on it in a forked process that gets SIGKILL, or a full disk from then on, at that point.
"""

import contextlib
import errno
import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

import labelmill.steps.encode.window
import labelmill.steps.report.contents
import labelmill.steps.report.page  # noqa: F401 - imported once, not in every fork
from labelmill.cli import app

CHANGES = {"os.mkdir", "os.rename", "os.remove", "os.rmdir"}


def break_at(point, fault, folder):
    count = itertools.count()

    def hook(event, arguments):
        writing = (
            event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) and not str(arguments[0]).endswith(".lock")
        )
        if (writing or event in CHANGES) and str(folder) in str(arguments[0]) and next(count) >= point:
            (folder / "reached").exists() or os.mkfifo(folder / "reached")
            if fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            if writing or (event == "os.mkdir" and not Path(arguments[0]).exists()):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(arguments[0]))

    sys.addaudithook(hook)


def main(fault, project, scratch, stride, *arguments):
    for point in itertools.count(0, int(stride)):
        folder = shutil.copytree(project, Path(scratch) / str(point))
        if not (child := os.fork()):
            break_at(point, fault, folder)
            with contextlib.suppress(SystemExit):
                app([*arguments, "-c", str(folder / "labelmill.yaml")])
            os._exit(0)
        os.waitpid(child, 0)
        if not (folder / "reached").exists():
            shutil.rmtree(folder)
            return


if __name__ == "__main__":
    main(*sys.argv[1:])
