import pytest

from bigembed.ingest import csr, dictionary, share
from bigembed.runtime import job as job_module


@pytest.fixture
def cramped(monkeypatch):
    """Shares so small that some thousands of edges spill at every stage, with nothing held in memory."""
    monkeypatch.setattr(share, "LEAST_SHARE", 2**17)
    monkeypatch.setattr(share, "_BYTES_PER_ROOT_EDGE", 1)
    monkeypatch.setattr(csr, "_LEAST_TASK_ARCS", 2**10)
    monkeypatch.setattr(dictionary, "BUCKET_IDS", 2**9)
    monkeypatch.setattr(job_module.Manifest, "hold", lambda self, blob: False)
