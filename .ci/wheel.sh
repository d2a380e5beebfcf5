#!/usr/bin/env bash
# Builds the Python package's wheel, installs it outside the checkout, and runs its tests with no Go on
# the path. It then installs the last commit from its git URL. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
offline=(--quiet --no-index --no-deps --no-build-isolation)
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

python -m pip wheel "${offline[@]}" --wheel-dir "$scratch" .
python -m venv --system-site-packages --without-pip "$scratch/wheel"
"$scratch/wheel/bin/python" -m pip install "${offline[@]}" "$scratch"/laconic-*.whl
PATH=$scratch/wheel/bin laconic --version
PATH=$scratch/wheel/bin python -m pytest -q -p no:cacheprovider "$@"

python -m pip install "${offline[@]}" --target "$scratch/git" "git+file://$PWD"
cd "$scratch/git"
bin/laconic --version
python -c 'import laconic; assert laconic.Ridge().fit([[0], [1], [2]], [0, 2, 1]).gap_ <= 1e-4'
