"""Pretrained models by name: the local copy first, so that nothing needs the network twice."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from owod_common.errors import UserError, listing
from owod_common.files import cache_root, digest, write_file

MODEL_FILES = ("*.json", "*.safetensors", "*.txt", "*.jinja", "*.model")


def downloaded(name: str, revision: str | None = None, file: str = "config.json") -> Path | None:
    """The folder that holds `file` of the model, if this machine has it."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import try_to_load_from_cache

    try:
        found = try_to_load_from_cache(name, file, revision=revision)
    except ValueError:
        raise UserError(f"{name!r} is neither a folder nor a Hugging Face model name") from None
    return Path(found).parent if isinstance(found, str) else None


def model_folder(
    name: str, revision: str | None = None, files: Sequence[str] = MODEL_FILES
) -> Path:
    """A folder with the model's settings and safetensors weights, downloading what is missing."""
    folder = downloaded(name, revision)
    if folder and (Path(name).is_dir() or _receipt(folder).exists()):
        return folder
    from huggingface_hub import errors, snapshot_download

    try:
        folder = Path(
            snapshot_download(
                name, revision=revision, allow_patterns=list(files), ignore_patterns=["*/*"]
            )
        )
    except errors.GatedRepoError:
        raise UserError(
            f"model {name!r} is gated: accept its terms at huggingface.co/{name}, "
            "then run 'hf auth login'"
        ) from None
    except (errors.HfHubHTTPError, errors.EntryNotFoundError, OSError) as error:
        raise UserError(
            f"model {name!r} is not on this machine and could not be downloaded "
            f"({getattr(error, 'strerror', None) or type(error).__name__}): check the name and "
            "the connection, run 'hf auth login' if it is private, or give a local folder"
        ) from None
    if files == MODEL_FILES and any(folder.glob("*.safetensors")):
        write_file(_receipt(folder), "")
    return folder


def load_whole(auto_class: Any, folder: Path, **options: Any) -> Any:
    """A transformers model with all its weights. The library would make up those that it lacks."""
    import safetensors
    import transformers

    transformers.logging.disable_progress_bar()
    try:
        model, report = auto_class.from_pretrained(
            folder,
            use_safetensors=True,
            ignore_mismatched_sizes=True,  # so that they are reported, and not raised
            output_loading_info=True,
            **options,
        )
    except safetensors.SafetensorError as error:
        raise UserError(f"the weights in {folder} are truncated or damaged ({error})") from None
    if wrong := sorted([*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]):
        raise UserError(
            f"the weights in {folder} do not match its config.json: "
            f"they have no fitting {listing(wrong, 3)}"
        )
    return model


def _receipt(snapshot: Path) -> Path:
    """Marks a finished download; a folder alone may be left from an interrupted one."""
    blobs = sorted(str(path.resolve()) for path in snapshot.iterdir())
    return cache_root() / "downloads" / digest(blobs)
