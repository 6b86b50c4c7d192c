import pytest

from tests.support.hooks import AGENTS, Claude


@pytest.fixture(params=AGENTS, ids=lambda kind: kind.name)
def agent(request, project):
    return request.param(project)


@pytest.fixture
def claude(project):
    return Claude(project)
