"""Writes the Parquet test files with pyarrow. Run it in this folder.

It does not write wide-deltas.parquet, which holds random 32-bit integers that DuckDB 1.5.1 saved
with PARQUET_VERSION V2.
"""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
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

frame = pd.DataFrame(
    {
        "label": ["NA", "EU"],
        "code": [Decimal(10**18 + 1), Decimal(10**18 + 2)],
        "dose": np.array([0.1, 0.2], np.float32),
        "tiny": np.array([0.1, 0.2], np.float16),
        "half": np.array([-0.125, 3], np.float16),
        "since": ["1970-01-02", "1970-01-03"],
        "wait": np.array([1500, 60000], "timedelta64[ms]").astype("timedelta64[us]"),
        "when": pd.to_datetime(["1970-01-02 12:00", "1970-01-03 00:00"]),
        "zip": pd.Categorical([10115, 90210]),
    },
    index=pd.Index([17, 4], name="customer"),
)
frame.to_parquet("pandas.parquet")
# The same rows have other units here, and only Arrow's metadata.
table = pa.Table.from_pandas(frame.astype({"wait": "timedelta64[ns]"})).replace_schema_metadata()
pq.write_table(table, "arrow.parquet", use_deprecated_int96_timestamps=True)

parts = [("type", pa.int8()), ("size", pa.int32())]
parts += [("indices", pa.list_(pa.int32())), ("values", pa.list_(pa.float64()))]
vectors = [(1, None, None, [1.5, 0, 2]), (0, 3, [1], [7]), (0, 3, [], [])]
table = pa.table({"label": [0.0, 1.0, 1.0], "features": pa.array(vectors, pa.struct(parts))})
pq.write_table(table, "vectors.parquet", store_schema=False)

for name, label, zone in (("no-zones", 0, pa.array([None], pa.float64())), ("zones", 1, ["010"])):
    pq.write_table(
        pa.table({"label": [label], "zone": zone}), f"{name}.parquet", store_schema=False
    )
