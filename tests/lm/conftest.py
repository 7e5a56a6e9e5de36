from types import SimpleNamespace

import pytest
from lm_servers import mock_server


@pytest.fixture(scope="module")
def shared_server():
    state = SimpleNamespace()
    with mock_server(lambda request: state.respond(request)) as state.seen:
        yield state
