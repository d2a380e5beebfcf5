"""Check an ONNX export against `laconic predict`.

Usage: check_onnx.py MODEL.onnx DATA PREDICTIONS.csv [MODEL.onnx ...]

DATA is LIBSVM text, or a numeric table whose first column is the label. PREDICTIONS.csv holds the
prediction, and then probabilities or scores.
"""

import sys

import numpy as np
import onnxruntime
import pandas as pd
from sklearn.datasets import load_svmlight_file


def main(model: str, data: str, predictions: str) -> None:
    session = onnxruntime.InferenceSession(model)
    (features,) = session.get_inputs()
    if data.endswith(".csv"):
        x = pd.read_csv(data, float_precision="round_trip").iloc[:, 1:].to_numpy()
    else:
        x = load_svmlight_file(data, n_features=features.shape[1])[0].toarray()
    doubles = features.type == "tensor(double)"
    outputs = session.run(None, {features.name: x.astype(np.float64 if doubles else np.float32)})
    want = pd.read_csv(predictions)
    tolerance = 1e-6 if doubles else 1e-4
    if len(outputs) == 1:
        np.testing.assert_allclose(
            outputs[0][:, 0], want["prediction"], rtol=tolerance, atol=tolerance
        )
        return
    np.testing.assert_array_equal(outputs[0], want["prediction"])
    numbers = want.iloc[:, 1:].to_numpy()
    np.testing.assert_allclose(outputs[1][:, -numbers.shape[1] :], numbers, atol=tolerance)


if __name__ == "__main__":
    for first in range(1, len(sys.argv), 3):
        main(*sys.argv[first : first + 3])
