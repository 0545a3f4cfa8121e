"""YAML that people write. Every scalar is read as text, so `no` and `007` stay class names."""

from pathlib import Path
from typing import Any

import msgspec
import yaml

from owod_common.errors import UserError
from owod_common.files import read_text, write_file

MAX_MEGABYTES = 1
MAX_DEPTH = 20
MAX_VALUES = 200_000


def read_yaml[T](path: Path, shape: type[T]) -> T:
    text = read_text(path, MAX_MEGABYTES)
    try:
        _check_depth(text)
        root = yaml.compose(text, yaml.CBaseLoader)
        value = _expand(root, 0, [MAX_VALUES]) if root else {}
        return msgspec.convert(value, shape, strict=False)
    except (yaml.YAMLError, ValueError, msgspec.ValidationError) as error:
        raise UserError(f"{path}: {' '.join(str(error).split())}") from None


def yaml_text(value: object) -> str:
    plain = msgspec.json.decode(msgspec.json.encode(value))
    return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True, default_flow_style=None)


def write_yaml(path: Path, value: object, heading: str = "") -> None:
    write_file(path, heading + yaml_text(value))


def _check_depth(text: str) -> None:
    """Composing recurses in C, so deep nesting is caught on the event stream first."""
    depth = 0
    for event in yaml.parse(text, yaml.CBaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise ValueError(f"nested deeper than the limit of {MAX_DEPTH} levels")


def _expand(node: yaml.Node, depth: int, budget: list[int]) -> Any:
    budget[0] -= 1
    if budget[0] < 0 or depth > MAX_DEPTH:
        raise ValueError(f"expands past the limit of {MAX_VALUES:,} values or {MAX_DEPTH} levels")
    if isinstance(node, yaml.ScalarNode):
        return node.value.strip()
    if isinstance(node, yaml.SequenceNode):
        return [_expand(item, depth + 1, budget) for item in node.value]
    entries = {}
    for key_node, value_node in node.value:
        key = _expand(key_node, depth + 1, budget)
        if not isinstance(key, str) or key in entries:
            raise ValueError(f"line {key_node.start_mark.line + 1}: a repeated or non-text key")
        entries[key] = _expand(value_node, depth + 1, budget)
    return {key: value for key, value in entries.items() if value != ""}  # `key:` sets nothing
