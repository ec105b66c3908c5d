import pytest
from hypothesis import settings

from fundusreg.cli.app import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture
def run(capsys):
    """Run the command in this process, and return (exit status, stdout, stderr)."""

    def call(*args):
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        return (stop.value.code or 0, *capsys.readouterr())

    return call
