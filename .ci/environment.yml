# The linters, what builds and tests the Python package, and the programs that tests and benchmarks compare laconic with.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - clarabel=0.11.1
  - cvxpy=1.9.2
  - glum=3.2.3
  - golangci-lint=2.12.2
  - hatchling=1.32.4
  - mypy=2.3.0
  - numpy=2.4.6
  - onnxruntime=1.26.0
  - pandas=3.0.6
  - pip
  - polars=1.44.2
  - psutil=7.2.2
  - pyarrow=25.0.0
  - pytest=9.1.1
  - ruff=0.16.9
  - scikit-learn=1.9.1
  - scipy=1.17.1
  - statsmodels=0.15.0
