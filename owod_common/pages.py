"""Self-contained HTML pages from templates. Every value is escaped."""

from pathlib import Path
from typing import Any

import jinja2

from owod_common.files import write_file


def write_page(template: Path, target: Path, **values: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "sort_keys": False}
    write_file(target, environment.get_template(template.name).render(values))
