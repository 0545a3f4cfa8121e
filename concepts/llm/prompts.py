"""Prompt files, and the questions made from them.

A prompt file has three parts between `---` lines: an instruction, worked examples and the
question. The first two are the same throughout a build, so a local model reads them once.
"""

import json
import re
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from owod_common.errors import UserError
from owod_common.files import digest, read_json, read_text

SHIPPED = Path(__file__).parents[2] / "prompts"
Answer = dict[str, Any]

_templates = SandboxedEnvironment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True)
_templates.filters["a"] = lambda noun: f"{'an' if noun[:1].lower() in 'aeiou' else 'a'} {noun}"
_templates.filters["tojson"] = partial(json.dumps, ensure_ascii=False)


@dataclass(frozen=True, eq=False)
class Prompt:
    name: str
    text: str
    schema: dict[str, Any]

    @cached_property
    def digest(self) -> str:
        return digest([self.text, self.schema])[:16]

    @cached_property
    def field(self) -> str:
        """The answer's one property."""
        return str(self.schema["required"][0])

    @cached_property
    def _parts(self) -> list[jinja2.Template]:
        parts = re.split(r"^---\n", self.text.rstrip("\n"), flags=re.MULTILINE)
        if len(parts) != 3:
            raise UserError(f"{self.name}.txt needs three parts, separated by lines of ---")
        return [_templates.from_string(part) for part in parts]

    def render(self, values: dict[str, Any]) -> tuple[str, str, str]:
        try:
            instruction, examples, question = (part.render(values) for part in self._parts)
        except jinja2.TemplateError as error:
            raise UserError(f"{self.name}.txt: {error}") from None
        return instruction.strip(), examples, question

    @cached_property
    def _validator(self) -> Any:
        import jsonschema

        return jsonschema.Draft202012Validator(self.schema)

    def accepts(self, answer: object) -> bool:
        return bool(self._validator.is_valid(answer))

    def parse(self, reply: str) -> Answer | None:
        """The valid answer that a JSON reply holds, if it holds one."""
        try:
            answer = json.loads(reply.strip().removeprefix("```json").strip("`"))
        except (ValueError, RecursionError):
            return None
        return answer if self.accepts(answer) else None


def load_prompt(name: str, folder: Path | None = None) -> Prompt:
    """A prompt from `folder`; what the folder lacks comes from the shipped prompts."""
    if folder and not folder.is_dir():
        raise UserError(f"{folder}: no such folder of prompts")
    own = folder / f"{name}.txt" if folder else None
    text = read_text(own if own and own.exists() else SHIPPED / f"{name}.txt", 1)
    schema = read_json(SHIPPED / f"{name}.schema.json", dict, 1)
    return Prompt(name, "\n".join(text.splitlines()) + "\n", schema)
