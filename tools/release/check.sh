#!/usr/bin/env bash
# Check a release away from the checkout: bash tools/release/check.sh VERSION [FOLDER]
# It trains with this machine's archive, with a binary installed from a clone, and with a separate
# module that imports the library.
set -euo pipefail
repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
version=$1
archives=$(cd "${2:-$repository/dist}" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# The release's own build settings, so that its compiled packages are reused.
export CGO_ENABLED=0 GOFLAGS=-trimpath

# trains BINARY passes if that binary trains to the optimum and predicts.
trains() {
	"$1" train "$examples/cancer.svm" -o cancer.model --json | grep '"status": "converged"'
	"$1" predict cancer.model "$examples/cancer-test.svm" -o predictions
	[[ $(wc -l <predictions) -eq $(wc -l <"$examples/cancer-test.svm") ]]
}

echo "== the archive"
(cd "$archives" && shasum -a 256 --check "laconic-$version-checksums.txt")
cd "$work"
top=laconic-$version-$(go env GOOS)-$(go env GOARCH)
examples=$work/$top/examples
tar -xzf "$archives/$top.tar.gz"
"$top/laconic" --version | grep -F "$version"
bash -n "$top/completions/laconic.bash"
trains "$top/laconic"
ln -s "$top/laconic" liblinear-train
./liblinear-train -q -s 0 "$examples/cancer.svm"
grep L2R_LR cancer.svm.model

echo "== go install from a clone"
git clone -q "file://$repository" clone
GOBIN=$work/bin go install -C clone ./cmd/laconic
trains bin/laconic

echo "== a module that imports the library"
mkdir importer
cd importer
cp "$repository/tools/release/testdata/importer.go" "$repository/go.sum" .
go mod init example.com/importer
go mod edit -require github.com/laconic-ml/laconic@v0.0.0 -replace github.com/laconic-ml/laconic=../clone
go run -mod=mod . "$examples/cancer.svm" | grep converged
echo "the release works"
