"""The libraries' warnings that are known to be harmless. A command shows all others."""

import warnings

# The category, how the message starts, and how the name of the module that warns starts.
WARNINGS: list[tuple[type[Warning], str, str]] = [
    # Detectron2 0.6 leaves out an argument whose default is the one that it needs.
    (UserWarning, r"torch\.meshgrid: in an upcoming release", "torch"),
]


def silence_harmless() -> None:
    for category, message, module in WARNINGS:
        warnings.filterwarnings("ignore", message, category, module)
