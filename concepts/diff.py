"""Compare two vocabularies."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument

from owod_common.command import JsonFlag, finish, run

Version = Annotated[str, Argument(help="A version's folder or id.")]


def main(old: Version, new: Version, as_json: JsonFlag = False) -> None:
    """List the classes and concepts that were added, removed and changed.

    \b
    Example: python -m concepts.diff 3f9c2a71d0be 8d01c55e7a42
    """
    from concepts.review.changes import compare
    from concepts.vocabulary import load_vocabulary

    found = compare(load_vocabulary(old).vocabulary, load_vocabulary(new).vocabulary)
    finish(asdict(found), str(found), as_json=as_json)


if __name__ == "__main__":
    run(main)
