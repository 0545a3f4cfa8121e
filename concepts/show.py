"""Print a vocabulary, or write it as a searchable page."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from owod_common.command import JsonFlag, finish, run


def main(
    vocab: Annotated[str, Argument(help="A version's folder or id.")],
    names: Annotated[list[str] | None, Option("--class", help="Give it twice for a pair.")] = None,
    html: Annotated[Path | None, Option(help="Write the class × attribute map here.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show all concepts, those of a class, or those that separate and unite a pair.

    \b
    Example: python -m concepts.show 3f9c2a71d0be --class cat --class dog
    """
    from concepts.review import views
    from concepts.vocabulary import load_vocabulary
    from owod_common.outputs import replacing_file

    vocabulary = load_vocabulary(vocab).vocabulary
    text = views.of_classes(vocabulary, names) if names else views.overview(vocabulary)
    if html:
        with replacing_file(html, "concepts.show") as draft:
            views.write_html(vocabulary, draft)
        text = f"{text}\nWrote {html}" if names else f"Wrote {html}"
    finish(vocabulary.document(), text, as_json=as_json)


if __name__ == "__main__":
    run(main)
