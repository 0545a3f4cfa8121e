import shutil
import threading
from contextlib import ExitStack

import pytest
import waitress
from waitress import wasyncore

from detector.discovery.frames import as_photos
from detector.reviewing import rounds, server
from detector.reviewing.pictures import Pictures
from detector.settings.flags import Display
from detector.workflows.photos import find_sources


@pytest.fixture(scope="session")
def photos(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("review") / "photos"
    return shutil.copytree(scenes / "images", folder, ignore=shutil.ignore_patterns("train-*"))


@pytest.fixture
def reviewed(run, detector, photos, tmp_path, monkeypatch):
    """Opens a review of the photos in `tmp_path / "work"`, and waits until it has looked at them."""
    load = rounds.Review._load  # the session has the first model loaded already
    monkeypatch.setattr(
        rounds.Review,
        "_load",
        lambda self, path: detector if path == run.path else load(self, path),
    )

    def opened(*teach_flags, folder=photos, suggest=False, also=()):
        discovery = rounds.chosen_discovery(folder, run.path, tmp_path / "work")
        paths = as_photos(
            find_sources([discovery.images]), discovery, None, [discovery.images, *also]
        )
        pictures = Pictures(discovery, paths, also)
        display = Display(unknown_threshold=0.1)
        options = rounds.Options(display, "cpu", 0.5, 2, suggest, None, teach_flags)
        review = stack.enter_context(rounds.opened(discovery, pictures, options))
        review.round(1).looking._thread.join()
        return review

    with ExitStack() as stack:
        yield opened


@pytest.fixture
def visit(browser):
    """Opens a review, or a server's address. A script error or a request elsewhere fails the test."""
    trouble, context = [], browser.new_context(viewport={"width": 1200, "height": 900})

    def visited(address):
        if not isinstance(address, str):
            running = waitress.create_server(server.make_app(address), sockets=[server.listen(0)])
            threading.Thread(target=running.run, daemon=True).start()
            stack.callback(running.trigger.pull_trigger, lambda: wasyncore.close_all(running._map))
            address = f"http://127.0.0.1:{running.effective_port}/"
        page = context.new_page()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.url.startswith((address, "data:")) or trouble.append(r.url))
        page.goto(address)
        page.wait_for_selector(".pile", timeout=120_000)
        return page

    with ExitStack() as stack:
        yield visited
        context.close()
    assert not trouble
