"""train, tune, load, the codecs and certify, against the command and against peers."""

import json
import pickle
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.exceptions import ConvergenceWarning

import laconic
from laconic._bridge import PROGRAM

ROOT = Path(__file__).parents[2]
CANCER, DIGITS = ROOT / "examples/cancer.csv", ROOT / "examples/digits.svm"


def command(*args):
    return subprocess.run([PROGRAM, *map(str, args)], capture_output=True, text=True, check=True)


@pytest.fixture(scope="module")
def claims():
    random = np.random.default_rng(3)
    frame = pd.DataFrame({"age": random.uniform(18, 80, 400), "value": random.lognormal(size=400)})
    frame["zone"] = random.choice(["east", "<b>north</b>", "west"], 400)
    frame["count"] = random.poisson(np.exp(frame.age / 50 + (frame.zone == "west") - 1))
    return frame


def test_bins_periods_and_mixed_columns_are_read(claims):
    frame = claims.assign(
        band=pd.cut(claims.age, [18, 40, 60, 80]),
        month=pd.period_range("2000-01", periods=400, freq="M"),
        note=[1, "none", None, 2.5] * 100,
    )
    before = frame.copy()
    model = laconic.train(frame, "count ~ band + month + note", loss="poisson", l2=0)
    days = (frame.month.dt.to_timestamp() - pd.Timestamp(0)).dt.days
    peer = smf.poisson(
        "count ~ band + days + note", frame.assign(days=days, note=list("abcd") * 100)
    )
    assert_allclose(model.predict(frame), peer.fit(disp=False).predict(), rtol=1e-6)
    assert "band=(40, 60]" in [row["feature"] for row in model.summary().coefficients]
    pd.testing.assert_frame_equal(frame, before)


def test_numbers_as_text_get_a_notice(claims):
    frame = claims.assign(age=claims.age.round().astype(str))
    for formula, noticed in [("count ~ age", True), ("count ~ C(age)", False)]:
        notices = laconic.train(frame, formula, loss="poisson").notices
        assert any("holds numbers as text" in notice for notice in notices) == noticed


def test_header_takes_a_truth_value():
    assert laconic.train(CANCER, label="diagnosis", header=True).info["features"] == 30


def test_train_writes_the_command_s_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = laconic.train(CANCER, label="diagnosis", l1=0.01, standardize=True, seed=None)
    assert list(tmp_path.iterdir()) == []
    model.save("ours.model")
    flags = "--label", "diagnosis", "--l1", 0.01, "--standardize"
    command("train", CANCER, *flags, "-o", "theirs.model")
    assert Path("ours.model").read_bytes() == Path("theirs.model").read_bytes()
    command("predict", "theirs.model", CANCER, "--probabilities", "--scores", "-o", "want.csv")
    want = pd.read_csv("want.csv")
    for own in (model, laconic.load("theirs.model"), pickle.loads(pickle.dumps(model))):
        assert own.gap_ == model.info["gap"] <= 1e-4
        for data in (CANCER, [str(CANCER)], pd.read_csv(CANCER).iloc[:, ::-1]):
            assert list(own.predict(data)) == list(want.prediction)
        assert_allclose(own.predict_proba(pl.read_csv(CANCER)), want.iloc[:, 1:3], atol=1e-12)
        features = pd.read_csv(CANCER).drop(columns="diagnosis").to_numpy()
        assert_allclose(own.decision_function(features), want.score)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_a_formula_gives_the_table_of_statsmodels(claims, kind):
    model = laconic.train(kind(claims), "count ~ age + log(value) + C(zone)", loss="poisson", l2=0)
    want = smf.poisson("count ~ age + np.log(value) + C(zone)", claims).fit(disp=0)
    assert_allclose(model.predict(kind(claims)), want.predict(claims), rtol=1e-4)
    summary = model.summary(level=0.9)
    age = pd.DataFrame(summary.coefficients).set_index("feature").loc["age"]
    assert_allclose(
        [age["weight"], age["standard_error"], age["low"]],
        [want.params["age"], want.bse["age"], want.conf_int(0.1)[0]["age"]],
        rtol=1e-3,
    )
    assert "90%" in str(summary) and "<table>" in summary._repr_html_()


def test_a_summary_keeps_text_as_text(claims):
    summary = laconic.train(claims, label="count", loss="poisson").summary()
    assert "zone=<b>north</b>" in str(summary)
    assert "zone=&lt;b&gt;north" in summary._repr_html_() and "<b>" not in summary._repr_html_()


def test_a_summary_says_what_was_left_out(claims):
    frame = claims.assign(months=12 * claims.age)
    summary = laconic.train(frame, "count ~ age + months", loss="poisson", l2=0).summary()
    for shown in (str(summary), summary._repr_html_()):
        assert "AIC" in shown and re.search("months.*left out|left out.*months", shown)


def test_keywords_become_flags(claims, tmp_path, capsys):
    frame = claims.assign(label=claims["count"] > 1).rename(columns={"value": 'a,"b'})
    options = {"ignore": ["count", 'a,"b'], "C": 2, "class_weight": {True: 3}}
    model = laconic.train(frame, **options, test=frame, output=tmp_path / "m", verbose=True)
    assert "gap" in capsys.readouterr().out
    assert model.info["features"] == 4 and model.info["test"]["rows"] == len(frame)
    assert_allclose(model.info["l2"], 1 / (2 * (len(frame) + 2 * frame.label.sum())))
    assert laconic.load(tmp_path / "m").predict(frame).dtype == bool
    assert laconic.train(frame, **options, init=model).info["rounds"] < model.info["rounds"]
    tuned = laconic.tune(frame, ignore="count", grid=np.array([0.01, 100]), metric="auc")
    assert [point["l2"] for point in tuned.info["tune"]["path"]] == [100, 0.01]
    model.export(tmp_path / "weights.csv", "csv")
    assert "zone=west" in (tmp_path / "weights.csv").read_text()


def test_the_command_s_refusals_are_value_errors(claims, tmp_path):
    for data, options, message in (
        (CANCER, {"lable": "diagnosis"}, "--lable"),
        (CANCER, {"label": "diagnosis", "l2": -1}, "--l2 must be"),
        (claims, {"label": "price"}, "the frame.*price"),
        (tmp_path / "none.csv", {}, "does not exist"),
        (np.ones((3, 2)), {}, "a frame, a path"),
    ):
        with pytest.raises(ValueError, match=message):
            laconic.train(data, **options)
    with pytest.raises(ValueError, match=r"cancer\.csv"):
        laconic.load(CANCER)
    model = laconic.train(claims, label="count", loss="poisson")
    with pytest.raises(ValueError, match=r"the frame.*age"):
        model.predict(claims.drop(columns="age"))
    with pytest.raises(ValueError, match="no probabilities"):
        model.predict_proba(claims)
    with pytest.raises(ValueError, match="use export"):
        model.save(tmp_path / "model.onnx")
    with pytest.raises(OSError, match="none"):
        model.save(tmp_path / "none" / "model")


def test_a_frame_s_types_and_gaps(claims):
    frame = claims.assign(
        grade=pd.Categorical(np.arange(400) % 3), day=pd.to_datetime(np.arange(400) % 50, unit="D")
    ).set_index(np.arange(400)[::-1] * 7)
    reference = {"zone": "west", "grade": 2}
    model = laconic.train(frame, label="count", loss="poisson", l2=0, reference=reference)
    names = {row["feature"] for row in model.summary().coefficients}
    assert {"grade=0", "grade=1", "day", "zone=east"} <= names and len(names) == 8
    gaps = frame.assign(age=np.nan).iloc[:5]
    with pytest.raises(ValueError, match="missing"):
        model.predict(gaps)
    want = model.predict(gaps.assign(age=frame.age.mean()))
    assert_allclose(model.predict(gaps, missing="mean"), want)
    with pytest.raises(ValueError, match="--mising"):
        model.predict(gaps, mising="mean")


def test_an_uncertified_model_warns():
    with pytest.warns(ConvergenceWarning, match="max-rounds"):
        assert laconic.train(DIGITS, max_rounds=2).gap_ > 1e-4


def test_load_opens_compressed_and_liblinear_models(tmp_path):
    model, (X, y) = laconic.train(DIGITS, loss="squared-hinge"), load_svmlight_file(DIGITS)
    model.save(tmp_path / "whole")
    command("compress", tmp_path / "whole", "--bits", 8, "-o", tmp_path / "small")
    model.export(tmp_path / "liblinear", "liblinear")
    for name in ("whole", "small", "liblinear"):
        loaded = laconic.load(tmp_path / name)
        assert np.mean(loaded.predict(DIGITS) == y) > 0.98
        assert np.array_equal(loaded.predict(X), loaded.predict(DIGITS))


@pytest.mark.parametrize("zero_based", [False, True])
def test_a_matrix_is_never_shifted_by_a_column(rows, tmp_path, zero_based):
    X, path = rows[0].copy(), str(tmp_path / "rows.svm")
    dump_svmlight_file(X, X[:, 2], path, zero_based=zero_based)
    model = laconic.train(path, loss="squared")
    assert_allclose(model.predict(X), model.predict(path))
    X[:, 0 if zero_based else -1] = 0  # either file now has the indices 1 to 5
    dump_svmlight_file(X, X[:, 2], path, zero_based=zero_based)
    model = laconic.train(path, loss="squared")
    assert_allclose(model.predict(X, zero_based=zero_based), model.predict(path))
    with pytest.raises(ValueError, match="zero_based"):
        model.predict(X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_codec_is_the_command_s(tmp_path, dtype):
    x = np.random.default_rng(0).normal(size=(300, 200)).astype(dtype)
    message = laconic.encode(np.asfortranarray(x), 2, seed=7)
    np.save(tmp_path / "x.npy", x)
    flags = "--bits", 2, "--seed", 7, "--codec", "auto"
    command("codec", tmp_path / "x.npy", *flags, "-o", tmp_path / "x.lcv")
    assert message == (tmp_path / "x.lcv").read_bytes() and len(message) <= x.size / 4
    decoded = laconic.decode(message, dtype)
    # At 2 bits, Shannon's bound on the error is 1/16.
    assert decoded.dtype == dtype and 1 / 17 < np.mean((x.ravel() - decoded) ** 2) < 1.2 / 16


def test_the_codec_refuses_bad_input():
    message = laconic.encode(np.arange(100), 4)
    for call in (
        lambda: laconic.encode([1, np.nan], 4),
        lambda: laconic.encode([1, 2], 99),
        lambda: laconic.encode([1j], 4),
        lambda: laconic.encode([1, 2], 4, "jpeg"),
        lambda: laconic.decode(message[:-1]),
        lambda: laconic.decode(b""),
        lambda: laconic.decode(message, max_values=99),
    ):
        with pytest.raises(ValueError):
            call()


def test_certify_gives_the_rate_of_gradient_descent():
    assert laconic.certify("gd", mu=0.1, L=1, step=1)["rate"] == pytest.approx(0.9**2, abs=1e-6)
    flags = "--mu", "0.1,0.2", "--L", "1,2", "--eps", 0.25, "--step", 0.3, "--json"
    want = json.loads(command("certify", "--method", "ef21", *flags).stdout)
    assert (
        laconic.certify("ef21", mu=[0.1, 0.2], L=[1, 2], eps=0.25, step=0.3)["rate"] == want["rate"]
    )
    with pytest.raises(ValueError, match="mu"):
        laconic.certify("gd", mu=2, L=1)
