"""Writes the Parquet test files with pyarrow. Run it in this folder."""

import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

for name in ("categories", "missing-cells"):
    table = pyarrow.csv.read_csv(f"{name}.csv")
    pq.write_table(table, f"{name}.parquet", row_group_size=5, compression="zstd")

types = {
    "label": pa.array([True, False]),
    "unsigned": pa.array([4_000_000_000, 1], pa.uint32()),
    "id": pa.array([2**62 + 1, -3]),
    "single": pa.array([0.5, float("nan")], pa.float32()),
    "money": pa.array([Decimal("-12.34"), Decimal("0.05")], pa.decimal128(20, 2)),
    "day": pa.array([datetime.date(2024, 2, 29), None]),
    "time": pa.array([datetime.datetime(2024, 2, 29, 12, 30)] * 2, pa.timestamp("us")),
    "zip": pa.array(["007", "123"]).dictionary_encode(),
    "nothing": pa.array([None, None]),
    "nested": pa.array([[1, 2], []]),
    "__index_level_0__": pa.array([7, 8]),
}
pq.write_table(pa.table(types), "types.parquet", store_schema=False)
