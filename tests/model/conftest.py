import pytest


@pytest.fixture(scope="session")
def model(real_model):
    return real_model
