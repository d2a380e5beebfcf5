"""Compiles the Go programs that a wheel holds: the package's bridge, and the laconic command."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The programs use only glibc's oldest functions, and Go itself needs macOS 12.
PLATFORMS = {
    "linux/amd64": "manylinux_2_17_x86_64",
    "linux/arm64": "manylinux_2_17_aarch64",
    "darwin/amd64": "macosx_12_0_x86_64",
    "darwin/arm64": "macosx_12_0_arm64",
}


class GoBuild(BuildHookInterface):
    """Builds for this machine, or for the one that GOOS and GOARCH name."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if shutil.which("go") is None:
            sys.exit("Building laconic needs Go 1.26 or later on the path. A wheel needs none.")
        target = "/".join(self._go("env", "GOOS", "GOARCH").decode().split())
        if target not in PLATFORMS:
            sys.exit(f"laconic's Python package is for {', '.join(PLATFORMS)}, not for {target}.")
        self._folder = tempfile.TemporaryDirectory()
        built = Path(self._folder.name)
        name = f"github.com/laconic-ml/laconic/internal/cli.version=v{self.metadata.version}"
        flags = "-trimpath", "-buildvcs=false", f"-ldflags=-s -w -X {name}"
        self._go("build", *flags, "-o", str(built), "./cmd/laconic", "./python/bridge")
        licences = built / "THIRD-PARTY-LICENSES"
        licences.write_bytes(
            self._go("run", "./tools/release", "-licences", target, GOOS="", GOARCH="")
        )

        build_data["tag"], build_data["pure_python"] = f"py3-none-{PLATFORMS[target]}", False
        build_data["shared_scripts"][str(built / "laconic")] = "laconic"
        build_data["extra_metadata"][str(licences)] = licences.name
        if version == "editable":
            shutil.move(built / "bridge", Path(self.root, "python", "laconic", "laconic-bridge"))
        else:
            build_data["force_include"][str(built / "bridge")] = "laconic/laconic-bridge"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()

    def _go(self, *args: str, **variables: str) -> bytes:
        environment = os.environ | {"CGO_ENABLED": "0"} | variables
        return subprocess.check_output(["go", *args], cwd=self.root, env=environment)
