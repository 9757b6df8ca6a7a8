#!/usr/bin/env python3
"""Downloads the benchmark corpus by package name, and checks each module's checksum.

Needs npm and pip. Nothing that is downloaded is run.
"""

import argparse
import csv
import hashlib
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path, PurePosixPath

ROOT = Path(__file__).resolve().parents[2]


def download(registry: str, package: str, folder: Path) -> Path:
    """Returns the package's archive, which `folder` keeps for its other modules."""
    folder = folder / hashlib.sha256(package.encode()).hexdigest()
    if not folder.exists():
        folder.mkdir()
        npm = ["npm", "pack", "--silent", "--ignore-scripts"]
        pip = [sys.executable, "-m", "pip", "download", "-qq", "--no-deps", "--only-binary=:all:"]
        command = [*(npm if registry == "npm" else pip), package]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return next(folder.iterdir())


def read_member(archive: Path, member: str) -> bytes:
    if archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as wheel:
            return wheel.read(member)
    with tarfile.open(archive) as tar:
        file = tar.extractfile(member)
        return file.read() if file else b""


def unpack_share(archive: Path, member: str, target: Path) -> None:
    """Unpacks the data folder beside a module in a wheel, which yosys needs to run."""
    share = PurePosixPath(member).parent / "share"
    with zipfile.ZipFile(archive) as wheel:
        for entry in wheel.infolist():
            path = PurePosixPath(entry.filename)
            if path.is_relative_to(share) and not entry.is_dir() and ".." not in path.parts:
                file = target / path.relative_to(share)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(wheel.read(entry))


def fetch(row: dict[str, str], corpus: Path, scratch: Path) -> None:
    name, module = row["name"], corpus / f"{row['name']}.wasm"
    if module.exists() and hashlib.sha256(module.read_bytes()).hexdigest() == row["sha256"]:
        return
    print(f"{name}: downloading {row['package']}", file=sys.stderr)
    archive = download(row["registry"], row["package"], scratch)
    contents = read_member(archive, row["path"])
    if hashlib.sha256(contents).hexdigest() != row["sha256"]:
        sys.exit(f"{name}: {row['path']} in {row['package']} has the wrong checksum")
    if name == "yosys":
        unpack_share(archive, row["path"], corpus / "yosys-share")
    module.write_bytes(contents)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the modules to fetch (default: all)")
    parser.add_argument("--list", type=Path, default=ROOT.parent / "shared" / "corpus.tsv")
    parser.add_argument("--into", type=Path, default=ROOT / "corpus")
    options = parser.parse_args()
    try:
        with options.list.open(newline="") as file:
            rows = {row["name"]: row for row in csv.DictReader(file, delimiter="\t")}
        if unknown := set(options.names) - rows.keys():
            sys.exit(f"{options.list} does not list {', '.join(sorted(unknown))}")
        options.into.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            for name in options.names or rows:
                fetch(rows[name], options.into, Path(scratch))
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
