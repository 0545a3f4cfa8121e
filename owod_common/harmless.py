"""The libraries' warnings that are known to be harmless. A command shows all others."""

import warnings

# The category, how the message starts, and how the name of the module that warns starts.
WARNINGS: list[tuple[type[Warning], str, str]] = [
    # Detectron2 0.6 leaves out an argument whose default is the one that it needs.
    (UserWarning, r"torch\.meshgrid: in an upcoming release", "torch"),
    # The ONNX export, whose graph a test compares with PyTorch on other images. Naming
    # TracerWarning would import PyTorch for every --help.
    (Warning, r"torch\.(as_)?tensor results are registered as constants in the trace", "detector"),
    (Warning, "Iterating over a tensor might cause the trace to be incorrect", "detector"),
    (Warning, "Converting a tensor to a Python boolean might cause the trace", "transformers"),
    (UserWarning, "Exporting aten::index operator of advanced indexing", r"torch\.onnx"),
    (UserWarning, "Constant folding - Only steps=1 can be constant folded", r"torch\.onnx"),
]


def silence_harmless() -> None:
    for category, message, module in WARNINGS:
        warnings.filterwarnings("ignore", message, category, module)
