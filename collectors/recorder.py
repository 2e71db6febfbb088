"""Runs a program on the simulated runtime, with the chosen collectors listening."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from collectors import copies, cores, host, kernels, memory
from collectors.choices import Choices, choose
from collectors.recording import Recording
from profiler.devices.description import Device, load_device
from profiler.errors import StreamscopeError
from profiler.runtime.errors import TimeIsUp
from profiler.runtime.simulation import Simulation
from profiler.tables.profile import Metadata, Profile, notices, of_kind, records
from profiler.tables.schemas import STREAM_WORK, Notice
from profiler.wording import duration

COLLECTORS: dict[str, Callable[[Recording], None]] = {
    "operator": kernels.collect,
    "memcpy": copies.collect,
    "memcpy_cdte": partial(cores.collect_moves, engine="CDTE"),
    "memcpy_sdte": partial(cores.collect_moves, engine="SDTE"),
    "sip": cores.collect_blocks,
    "memory": memory.collect,
    "runtime": host.collect_calls,
    "topstx": host.collect_annotations,
}
MOST_CARDS = 1024
INCOMPLETE = "This profile is incomplete:"
_EMPTY = (
    "No kernel or copy was recorded. Check that the program launches some, and that the "
    "activities, filters and capture range let them through."
)


class Recorded:
    """Holds `profile` once its `with` block has ended, even by an error."""

    profile: Profile


@contextmanager
def record(
    device: str | os.PathLike[str] = "s60", *, name: str = "run", cards: int = 8, **choices: Any
) -> Iterator[Recorded]:
    """Simulates and records the block. `docs/simulation.md` lists the choices."""
    description, chosen = load_device(os.fspath(device)), choose(**choices)
    _check_places(description, cards, chosen)
    simulation, recorded = Simulation(description, cards), Recorded()
    # The arguments stay mapped in memory after their folder is gone.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        recording = Recording(simulation, chosen, Path(folder))
        for activity, collect in COLLECTORS.items():
            if activity in chosen.activities or activity in chosen.traces:
                collect(recording)
        try:
            with simulation.running():
                yield recorded
        except TimeIsUp:
            recording.troubles.inform(f"The run was ended at {duration(simulation.now)}, as asked.")
        except BaseException as error:
            cause = "was interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
            detail = error if isinstance(error, StreamscopeError) else repr(error)
            recording.troubles.warn(f"{INCOMPLETE} the run {cause}. {detail}")
            raise
        finally:
            producer = f"Streamscope runtime, {description.name}"
            about = Metadata(name, producer, "simulated", facts=description.facts)
            recorded.profile = _warning_if_empty(recording.profile(about))


def _check_places(device: Device, cards: int, chosen: Choices) -> None:
    if not 1 <= cards <= MOST_CARDS:
        raise StreamscopeError(f"From 1 to {MOST_CARDS:,} cards can be simulated, not {cards}.")
    for noun, picked, count in (("card", chosen.cards, cards), ("core", chosen.sips, device.cores)):
        if picked and max(picked) >= count:
            raise StreamscopeError(f"There is no {noun} {max(picked)}: they are 0 to {count - 1}.")


def _warning_if_empty(profile: Profile) -> Profile:
    if len(of_kind(profile, *STREAM_WORK)):
        return profile
    told = [*notices(profile), Notice("warning", _EMPTY)]
    return replace(profile, notices=records("notices", told))
