import pytest

from preflab.data import save_episodes

from .jupyter_lab import open_lab
from .samples import landers, store


@pytest.fixture(scope="session")
def lander_episodes():
    return landers(2, max_steps=60)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with open_lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture
def show(lab, tmp_path):
    """Open a widget on `queries`. The test fails on a script error or a request to another host."""

    def show(queries, episodes=None, task="", *, annotator="a", retrain="None", before=""):
        folder = store(tmp_path / "labels", queries)
        dataset = episodes and str(save_episodes(tmp_path / "dataset", episodes))
        show.code = (
            f"from preflab.data import *\nfrom preflab.widgets import *\n{before}\n"
            f"widget = LabelingWidget({str(folder)!r}, annotator={annotator!r}, dataset={dataset!r}, "
            f"task=LabelingTask({task}), retrain={retrain})\ndisplay(widget)\n"
        )
        lab.run(show.code)
        return folder

    def on_error(error):
        if "blob:" in (error.stack or ""):  # where the widget's code is loaded from
            faults.append(error.stack)

    def on_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "blob:", "data:")):
            faults.append(request.url)

    faults = []
    lab.page.on("pageerror", on_error)
    lab.page.on("request", on_request)
    yield show
    lab.page.remove_listener("pageerror", on_error)
    lab.page.remove_listener("request", on_request)
    assert faults == []
