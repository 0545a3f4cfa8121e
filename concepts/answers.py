"""Export the cached LLM answers as JSONL, or import someone else's."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from owod_common.command import JsonFlag, finish, run


def main(
    action: Annotated[Literal["export", "import"], Argument()],
    file: Annotated[Path, Argument(help="One answer on each line.")],
    cache: Annotated[Path | None, Option(help="The folder of cached answers.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """With imported answers, the same build command gives the same version and needs no LLM.

    \b
    Example: python -m concepts.answers export answers.jsonl
    """
    from concepts.llm.cache import AnswerCache
    from owod_common.outputs import replacing_file

    store = AnswerCache(cache)
    if action == "export":
        with replacing_file(file, "concepts.answers") as draft:
            count = store.export_to(draft)
    else:
        count = store.import_from(file)
    finish(
        {"path": file, "answers": count}, f"{action.title()}ed {count} answers.", as_json=as_json
    )


if __name__ == "__main__":
    run(main)
