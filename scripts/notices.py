"""Prints the licences of the crates and npm packages that a release bundles. Run it from the repository's root."""

import json
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

BUILDS = [
    ["--package", "tilescope", "--all-features"],
    ["--package", "tilescope-frontend", "--target", "wasm32-unknown-unknown"],
]
LICENCE_FILES = ("license", "licence", "copying", "notice", "thirdpartynotices")

# A package's name and version, the name of its licence, and its folder.
Package = tuple[str, str, Path]


def cargo(*arguments: str) -> str:
    return subprocess.run(["cargo", *arguments, "--locked"], check=True, stdout=subprocess.PIPE, text=True).stdout


def crates() -> Iterator[Package]:
    trees = (cargo("tree", *build, "--edges", "normal,no-proc-macro", "--prefix", "none") for build in BUILDS)
    linked = {" ".join(line.split()[:2]) for tree in trees for line in tree.splitlines()}
    for crate in json.loads(cargo("metadata", "--format-version", "1", "--all-features"))["packages"]:
        title = f"{crate['name']} v{crate['version']}"
        if crate["source"] and title in linked:
            yield title, crate["license"], Path(crate["manifest_path"]).parent


def npm_packages() -> Iterator[Package]:
    for folder, package in json.loads(Path("frontend/package-lock.json").read_text())["packages"].items():
        if folder and not package.get("dev"):
            yield f"{folder.rpartition('node_modules/')[2]} v{package['version']}", package["license"], "frontend" / Path(folder)


def main() -> None:
    users = defaultdict(list)
    print("Tilescope bundles these packages.\n")
    for title, licence, folder in sorted([*crates(), *npm_packages()]):
        print(f"{title}: {licence}")
        for file in sorted(folder.glob("*")):
            if file.is_file() and file.name.lower().startswith(LICENCE_FILES):
                users[file.read_text(encoding="utf-8").strip()].append(title)
    for text, titles in users.items():
        print(f"\n{'=' * 80}\n{', '.join(titles)}\n\n{text}")


if __name__ == "__main__":
    main()
