"""What is wrong with a benchmark's data, gathered so that one check can report it all."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from owod_common.errors import UserError, listing


@dataclass
class Problems:
    """Errors stop training. Warnings are about what was put right or left out."""

    errors: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # warnings about the data set as a whole
    noted: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def warn(self, kind: str, path: Path, count: int = 1) -> None:
        self.noted[kind] += [path.name] * count

    def name(self, kind: str, names: list[str]) -> None:
        """Warn about each name once, however often it is met."""
        if names:
            self.noted[kind] = list(dict.fromkeys([*self.noted[kind], *names]))

    @property
    def warnings(self) -> list[str]:
        return self.summary(5)

    def summary(self, most: int) -> list[str]:
        """A line for each warning, with at most that many names in it."""
        return list(dict.fromkeys(self.remarks)) + [
            f"{kind}: {len(names)} ({listing(dict.fromkeys(names), most)})"
            for kind, names in self.noted.items()
            if names
        ]

    def raise_errors(self) -> None:
        if errors := list(dict.fromkeys(self.errors)):
            more = f" (and {len(errors) - 3} more; detector.check lists all)" * (len(errors) > 3)
            raise UserError("; ".join(errors[:3]) + more)
