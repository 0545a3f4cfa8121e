"""What several test modules use."""

import importlib.util
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np

from concepts.vocabulary import Concept, Discriminative, Embeddings, Pinned, Vocabulary
from tests.warm import run_warm

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
HAS_DETECTRON2 = bool(importlib.util.find_spec("detectron2"))
SMALL_LLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
BUILD = ["concepts.build", "--classes", "things.txt", "--model", SMALL_LLM]
# The real backbone on small pictures, and a few steps.
SMALL = [
    "backbone.patches=130",
    "train.min_steps=0",
    "train.warmup=5",
    "sight.crops=40",
    "sight.steps=16",
    "objects.edge_steps=12",
    "train.blanks=2",
    "tiles=false",
    "cascade.stages=2",
    "cascade.boxes=72",
]
# For tests of the machinery, where the boxes need not be good.
ROUGH = [*SMALL, "sight.crops=8", "rois.learned=24", "rois.sampled=24", "rois.passes=1"]
PARTS = {
    "wheels": ("car", "bicycle", "truck"),
    "windows": ("car", "truck"),
    "legs": ("cat", "bird", "horse"),
    "a tail": ("cat", "bird", "horse"),
    "fur": ("cat", "horse"),
    "wings": ("bird",),
    "spokes": ("bicycle",),
    "hooves": ("horse",),
    "a cargo box": ("truck",),
}


def argv(module, *arguments):
    return [sys.executable, "-m", module, *map(str, arguments)]


def environment(**more):
    return os.environ | {"PYTHONPATH": str(ROOT)} | {key: str(value) for key, value in more.items()}


def attempt(module, *arguments, cwd=None, env=None, **options):
    """A command that is given variables or options of its own gets a new interpreter too."""
    command = argv(module, *arguments)
    if env is None and not options and module.startswith(("concepts.", "detector.")):
        return run_warm(command, cwd, environment(), 600)
    return subprocess.run(
        command,
        cwd=cwd,
        env=environment(**env or {}),
        capture_output=True,
        text=True,
        timeout=600,
        **options,
    )


def command(module, *arguments, **options):
    """Run a command that must succeed quietly, and return its JSON."""
    done = attempt(module, *arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    assert not any(word in done.stderr for word in ("Traceback", "Warning", "WARNING")), done.stderr
    return json.loads(done.stdout)


def refusal(module, *arguments, **options):
    """Run a command that must fail, and return its one line."""
    done = attempt(module, *arguments, **options)
    assert done.returncode != 0 and "Traceback" not in done.stderr, done.stderr
    line = done.stderr.strip().splitlines()[-1]
    assert line.startswith("error: ")
    return line


def made_up(classes, parent=None, parts=PARTS):
    """A vocabulary written down rather than asked for, with seeded embeddings."""
    before = parent.vocabulary if parent else None
    old = [concept.text for concept in before.shared] if before else []
    texts = list(
        dict.fromkeys(
            old + [text for text, holders in parts.items() if set(holders) & set(classes)]
        )
    )
    shared, discriminative = [], []
    for text in texts:
        has = tuple(name for name in classes if name in parts[text])
        cells = (text, has, tuple(90 if name in has else 10 for name in classes))
        shared.append(Concept(*cells))
        discriminative.append(
            Discriminative(*cells, tuple((a, b) for a in has for b in classes if b not in has))
        )
    vocabulary = Vocabulary(
        before and before.version,
        (*before.lineage, before.version) if before else (),
        tuple(classes),
        (*before.task_sizes, len(classes) - len(before.classes)) if before else (len(classes),),
        tuple(discriminative),
        tuple(shared),
        {
            "llm": {"model": "none"},
            "prompts": {},
            "encoder": {},
            "domain": "",
            "glosses": {},
            "by_definition": [],
            "edits": {},
        },
    )
    vectors = np.stack(
        [np.random.default_rng(list(text.encode())).normal(size=512) for text in texts]
    ).astype(np.float16)
    return Pinned(
        Path("made-up"), vocabulary, Embeddings(vectors, vectors, np.zeros(512, np.float32))
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
