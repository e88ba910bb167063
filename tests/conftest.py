import pytest

from bigembed.runtime.resources import Resources
from bigembed.runtime.session import open_job


@pytest.fixture
def job():
    with open_job(None, {}, Resources(memory="1GiB", workers=2, quiet=True)) as opened:
        yield opened
