"""PyArrow as another reader and writer of Parquet: `read FOLDER`, or `write FOLDER`."""

import datetime as dt
import json
import sys
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

COPIES = 3000


def read(folder: Path) -> None:
    """Prints each row of a tree of partitions as JSON."""
    for row in pq.read_table(folder, coerce_int96_timestamp_unit="us").to_pylist():
        print(json.dumps(row, default=str))


def sample(unit: str) -> pa.Table:
    """Copies of a full row, each followed by a row of NULLs."""
    moment = dt.datetime(1969, 12, 31, 23, 59, 58, 123000, tzinfo=dt.UTC)
    values = {
        "unwanted": (1.5, pa.float64()),
        "small": (200, pa.uint8()),
        "price": (Decimal("-12.35"), pa.decimal128(9, 2)),
        "name": ("naïve", pa.dictionary(pa.int32(), pa.string())),
        "raw": (b"ab", pa.binary(2)),
        "clock": (dt.time(1, 2, 3, 4000), pa.time64("us")),
        "moment": (moment, pa.timestamp(unit, "UTC")),
        "tags": (["a", None], pa.large_list(pa.string())),
        "counts": ([("k", 1)], pa.map_(pa.string(), pa.int16())),
        "point": (
            {"y": 2, "x": 0.5},
            pa.struct([("y", pa.int32()), ("x", pa.float32())]),
        ),
    }
    return pa.table(
        {
            name: pa.array([value, None] * COPIES, kind)
            for name, (value, kind) in values.items()
        }
    )


def write(folder: Path) -> None:
    """Writes the sample in six ways into `readable`, and with Brotli beside it."""
    ways: list[tuple[str, dict[str, object]]] = [
        ("ms", {"compression": "snappy", "row_group_size": 1000}),
        (
            "us",
            {"compression": "gzip", "use_dictionary": False, "write_page_index": True},
        ),
        (
            "ns",
            {"compression": "zstd", "data_page_version": "2.0", "data_page_size": 100},
        ),
        ("ns", {"compression": "lz4", "use_deprecated_int96_timestamps": True}),
        ("us", {"compression": "none", "store_decimal_as_integer": True}),
        ("ms", {"use_compliant_nested_type": False, "write_page_checksum": True}),
    ]
    (folder / "readable").mkdir()
    for index, (unit, options) in enumerate(ways):
        pq.write_table(
            sample(unit), folder / "readable" / f"{index}.parquet", **options
        )
    pq.write_table(sample("ms"), folder / "brotli", compression="brotli")


if __name__ == "__main__":
    {"read": read, "write": write}[sys.argv[1]](Path(sys.argv[2]))
