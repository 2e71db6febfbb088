"""A store can join its files of arguments into one while it is being filled."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from streamscope.profiler.tables.argument_store import ArgumentFile, ArgumentStore
from streamscope.profiler.tables.arguments import mapped


def fill(store):
    store.append(pa.array(['{"at":0}']))
    with ArgumentFile(store.new_file()) as file:
        file.append(pa.array(['{"at":1}', '{"at":2}']))
    store.add(file)
    store.append(pa.array(['{"at":3}']))


def test_the_joined_file_has_every_row_in_order(tmp_path):
    store = ArgumentStore(tmp_path)
    with store.joined_into(tmp_path / "joined"):
        fill(store)
    joined = mapped([tmp_path / "joined"])["json"].to_pylist()
    assert joined == [f'{{"at":{at}}}' for at in range(4)]


def test_a_copy_that_fails_does_not_harm_the_store(tmp_path):
    store = ArgumentStore(tmp_path)
    with store.joined_into(tmp_path / "no such folder" / "joined"):
        fill(store)
    assert len(store.table()) == 4


def test_batches_that_were_stored_in_one_go_keep_their_rows(tmp_path):
    store = ArgumentStore(tmp_path)
    with store.joined_into(tmp_path / "joined"):
        with store.filling() as file:
            file.append(pa.array(['{"at":0}']))
            file.append(pa.array(['{"at":1}', '{"at":2}']))
        arguments = store.table()
    assert mapped([tmp_path / "joined"]) == arguments
    assert arguments["json"].to_pylist() == [f'{{"at":{at}}}' for at in range(3)]


def test_several_threads_pick_from_a_file_that_is_still_open(tmp_path):
    store = ArgumentStore(tmp_path)
    with ThreadPoolExecutor(4) as threads:
        for at in range(200):
            rows = store.append(pa.array([f'{{"at":{at}}}']))
            picked = threads.map(store.pick, [rows] * 4, ["at"] * 4)
            assert [values.to_pylist() for (values,) in picked] == [[str(at)]] * 4
    assert store.pick(np.array([199, 0]), "at")[0].to_pylist() == ["199", "0"]
