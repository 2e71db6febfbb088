import importlib
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

import streamscope
from tests.triton.launches import launches


@pytest.fixture
def simulated(tmp_path, monkeypatch):
    """Records a block. It gets the `kernels` and `tl`, and afterwards `profile` and `launches`."""
    monkeypatch.chdir(tmp_path)

    @contextmanager
    def simulated(device="ascend910b", **choices):
        run = SimpleNamespace()
        try:
            with streamscope.record(device, **choices) as recorded:
                run.kernels = importlib.import_module("tests.triton.kernels")
                run.oddities = importlib.import_module("tests.triton.oddities")
                run.triton = run.kernels.triton
                yield run
        finally:
            run.profile, run.launches = recorded.profile, launches(recorded.profile)
            run.told = " ".join(recorded.profile.notices["message"].to_pylist())

    return simulated
