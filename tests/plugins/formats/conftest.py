import pytest


@pytest.fixture(params=["eager", "graph", "compiled"])
def mode(request):
    return request.param
