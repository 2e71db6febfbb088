from streamscope import runtime as rt
from tests.reading import rows

MB = 1_000_000


def kernel(name, us, stream=None, **more):
    """By default one block on one core, so that kernels do not queue for cores."""
    rt.launch(name, **{"grid": 1, "block": 1} | more, duration_ns=us * 1000, stream=stream)


def of_kind(profile, kind):
    return sorted((r for r in rows(profile) if r["kind"] == kind), key=lambda r: r["start_ns"])


def messages(profile):
    return " ".join(profile.notices["message"].to_pylist())
