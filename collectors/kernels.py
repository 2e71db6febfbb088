"""Kernels on their streams, with their arguments."""

from collectors.recording import Recording
from profiler.runtime.activities import Run
from profiler.runtime.capture import Callback
from profiler.runtime.launches import Launch
from profiler.tables.schemas import Kind


def collect(recording: Recording) -> None:
    def record(run: Run) -> None:
        launch = run.operation
        if isinstance(launch, Launch) and keeps_kernel(recording, run):
            recording.add_run(run, Kind.KERNEL, _arguments(launch))
        elif isinstance(launch, Callback) and recording.keeps(run):
            recording.add_run(run, Kind.CONTROL, {})

    recording.simulation.subscribe(Run, record)


def keeps_kernel(recording: Recording, run: Run) -> bool:
    return recording.keeps(run) and recording.choices.keeps_kernel(run)


def _arguments(launch: Launch) -> dict[str, object]:
    found: dict[str, object] = {
        "arguments": [argument._asdict() for argument in launch.arguments],
        "grid": launch.grid,
        "block": launch.block,
        "shared memory": launch.shared_bytes,
        "blocks at once": launch.most_resident,
        "cost": launch.details,
    }
    return found | {"cooperative": True} if launch.cooperative else found
