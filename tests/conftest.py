import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """Public test files, kept beside the repository."""
    folder = Path(__file__).parent.parent.parent / "shared"
    if not folder.is_dir():
        assert not os.environ.get("CI"), "CI must have the public test files"
        pytest.skip("the public test files are not here")
    return folder
