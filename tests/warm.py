"""A command in a process of its own, forked from one that has imported the heavy libraries.

That import takes longer than most small commands do. The project's modules load afresh.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

HEAVY = ["torchvision", "transformers.modeling_utils", "open_clip", "sklearn.cluster", "openai"]
forks = multiprocessing.get_context("forkserver")
forks.set_forkserver_preload(HEAVY)


def run_warm(line, cwd, env, timeout):
    """As subprocess.run on `python -m ...`, but what the libraries read on import is read already."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdout", "stderr")]
        process = forks.Process(target=_as_main, args=(line[2:], cwd or Path.cwd(), env, streams))
        process.start()
        try:
            process.join(timeout)
            if process.is_alive():
                raise subprocess.TimeoutExpired(line, timeout)
        finally:
            process.kill()
            process.join()
        return subprocess.CompletedProcess(line, process.exitcode, *map(Path.read_text, streams))


def _as_main(words, cwd, env, streams):
    for descriptor, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path.insert(0, os.getcwd())
    sys.argv = words
    runpy.run_module(words[0], run_name="__main__", alter_sys=True)
