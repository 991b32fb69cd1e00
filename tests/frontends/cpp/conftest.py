import os

import pytest


@pytest.fixture(scope="package", autouse=True)
def build_cache(tmp_path_factory):
    """One empty cache for the whole run, which parallel workers share."""
    base = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COMMSIM_CACHE", str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"))
        yield
