"""The search for unknown boxes, in the background, so that the page is there at once."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from detector.discovery.finds import Finds
from detector.discovery.folder import Discovery
from detector.discovery.tree import Tree
from detector.inference.api import Detector
from detector.reviewing.board import Found
from owod_common.errors import UserError


class Looking:
    def __init__(
        self,
        finds: Finds,
        paths: Sequence[Path],
        discovery: Discovery,
        detector: Callable[[], Detector],
    ) -> None:
        self._finds, self._paths, self._discovery = finds, paths, discovery
        self.found = Found(Tree([]), [], discovery)
        self._stage, self._seen, self._grouped, self._error = "looking", 0, 0, ""
        self._stopping, self._grouping = threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._look, args=(detector,), daemon=True)
        self._thread.start()

    def status(self) -> dict[str, Any]:
        counts = {"seen": self._seen, "grouped": self._grouped, "total": len(self._paths)}
        return {"stage": self._stage, "error": self._error, **counts}

    def group(self) -> None:
        """Put the boxes that have been found so far on the board."""
        with self._grouping:
            seen, finds = self._seen, self._finds
            tree = Tree(finds.of(self._paths), finds.file)
            self.found, self._grouped = Found(tree, finds.concepts, self._discovery), seen

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _look(self, detector: Callable[[], Detector]) -> None:
        try:
            unseen = self._finds.unseen(self._paths)
            self._seen = len(self._paths) - len(unseen)
            for _ in self._finds.look(unseen, detector().engine) if unseen else ():
                self._seen += 1
                if self._stopping.is_set():
                    return
            self._stage = "grouping"
            self.group()
        except Exception as error:
            self._error = str(error) or type(error).__name__
            if not isinstance(error, UserError):
                raise
        finally:
            self._stage = "done"
