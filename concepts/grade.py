"""Score an LLM against a class × attribute table."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from concepts.llm.options import LlmOptions
from owod_common.command import JsonFlag, finish, run


def main(
    llm: LlmOptions,
    truth: Annotated[Path, Option(help="A CSV: a row per class, a 0/1 column per attribute.")],
    domain: Annotated[str, Option(help="What kind of pictures the classes appear in.")] = "",
    as_json: JsonFlag = False,
) -> None:
    """Ask which classes have which attributes, as a build does, and compare with a table.

    \b
    Example: python -m concepts.grade --truth animals.csv
    """
    from concepts.review.grading import grade, read_truth

    table, oracle = read_truth(truth), llm.oracle()
    result = grade(oracle, table, domain)
    auc = "undefined" if result.auc is None else f"{result.auc:.3f}"
    text = f"F1 {result.f1:.3f}, mean AUC per attribute {auc}"
    finish({**asdict(result), "llm_calls": oracle.calls}, text, as_json=as_json)


if __name__ == "__main__":
    run(main)
