import pytest
from small_models import small_bert


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    return small_bert(tmp_path_factory.mktemp("bert"))
