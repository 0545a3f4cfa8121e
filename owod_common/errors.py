"""The one exception that commands show as a single line."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A problem that the user can fix. The message names the cause and, if it can, the remedy."""


def suggestion(name: str, options: Iterable[str]) -> str:
    """A clause that proposes the nearest spelling, or nothing."""
    by_folded = {option.casefold(): option for option in options}
    near = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f" (did you mean {by_folded[near[0]]!r}?)" if near else ""


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items, and how many more there are."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more
