"""Condense the output of `go test -json`, and fail if a test failed or was skipped."""

import json
import sys
from collections import Counter, defaultdict

outcomes: Counter[str] = Counter()
output: defaultdict[tuple[str, str], str] = defaultdict(str)
for line in sys.stdin:
    event = json.loads(line)
    action, package, test = event["Action"], event.get("Package", ""), event.get("Test", "")
    if action == "build-output" or (action == "output" and not test):
        if event["Output"] != "PASS\n":
            print(event["Output"], end="", flush=True)
    elif action == "output":
        output[package, test] += event["Output"]
    elif action in ("pass", "fail", "skip") and test:
        outcomes[action] += 1
        text = output.pop((package, test), "")
        if action != "pass":
            print(text, end="", flush=True)
# What is left belongs to tests that crashed or timed out.
print(*output.values(), sep="", end="")
print(f"{outcomes['pass']} passed, {outcomes['fail']} failed, {outcomes['skip']} skipped")
sys.exit(1 if outcomes["fail"] or outcomes["skip"] or not outcomes["pass"] else 0)
