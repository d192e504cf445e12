import pytest
from support import RECORDED


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "error::tracemill.TraceWarning")
    config.addinivalue_line("filterwarnings", "ignore::tracemill.GapWarning")


@pytest.fixture(params=RECORDED, ids=lambda path: path.name)
def recorded(request):
    return request.param
