"""A saved table's checksum is that of its file, although its runs of zeros are not written."""

import numpy as np
import pyarrow as pa

from streamscope.profiler.tables.arguments import mapped
from streamscope.profiler.tables.table_file import TableFile, checksum_of


def test_a_file_with_runs_of_zeros_has_its_rows_and_its_checksum(tmp_path):
    late = np.append(np.zeros(99_999, np.int64), 7)
    rows = pa.table({"late": late, "zero": late * 0, "unknown": pa.nulls(len(late), pa.int64())})
    with TableFile(tmp_path / "rows", rows.schema) as file:
        file.write(rows)
        file.write(rows[5:])
    assert mapped([file.path]) == pa.concat_tables([rows, rows[5:]])
    assert file.checksum == checksum_of(file.path)
