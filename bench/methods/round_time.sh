#!/usr/bin/env bash
# Prints the processor time of a round for two builds of laconic, as the difference between a long run and a short one.
#
#   bench/methods/round_time.sh OLD NEW ROUNDS FILE [FLAG...]
set -eu
old=$1 new=$2 rounds=$3
shift 3
model=$(mktemp)
trap 'rm -f "$model"' EXIT
TIMEFORMAT='%U %S'

seconds() {
	{ time "$@" --threads 1 --tol 1e-30 -o "$model" >/dev/null 2>&1 || [ $? -eq 3 ]; } 2>&1 | awk '{ print $1 + $2 }'
}

echo "method old_ms new_ms ratio"
for method in ${METHODS:-cgd ef ef21 ef21-bc econtrol}; do
	for build in "$old" "$new"; do
		seconds "$build" train "$@" --method "$method" --max-rounds 10
		seconds "$build" train "$@" --method "$method" --max-rounds $((rounds + 10))
	done | xargs | awk -v m="$method" -v n="$rounds" '{ printf "%s %.3f %.3f %.2f\n", m, 1000 * ($2 - $1) / n, 1000 * ($4 - $3) / n, ($4 - $3) / ($2 - $1) }'
done
