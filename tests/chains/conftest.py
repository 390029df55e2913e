import pytest

from tests.chains.provider import Provider


@pytest.fixture
def provider(standin):
    provider = Provider()
    standin.on_other = provider.on_other
    return provider
