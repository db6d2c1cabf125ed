import pytest

from support.host_agents import HOSTS


@pytest.fixture(params=HOSTS)
def host(request):
    kind, api = HOSTS[request.param]
    host = kind(api)
    with host.provider:
        yield host
        assert host.provider.rejections == []
        assert not host.provider.answers
