"""Bugs to plant, one at a time, to show that the checker and the simulation can fail."""

import argparse
import shutil
import subprocess
from pathlib import Path

from .servers import ROOT

# Each file, what it says, and what it says with the bug.
BUGS = {
    "receipt-without-commit": {
        "ledger/src/writer.rs": (
            "self.session.commit().await?;",
            "if self.commit.to.token % 200 != 0 { self.session.commit().await?; }",
        )
    },
    "stale-cache": {
        "engine/src/write/state.rs": ("player.inspect(|player| self.accounts.forget(player));", "drop(player);")
    },
    "cached-top-ignores-min-seq": {
        "engine/src/query/boards.rs": ("cached.as_of_seq >= seq", "cached.as_of_seq.0 + 50 >= seq.0")
    },
    "apply-ignores-position": {
        "ranker/src/store/lua/apply.lua": ("if position ~= ARGV[1] then", "if not position then"),
        "ranker/src/store/memory.rs": ("if shard.position != from {", "if shard.position != from && false {"),
    },
}


def build(bug: str | None) -> Path:
    """A bug is planted in a copy of the source with a target folder of its own, so no real build can hold it."""
    source = ROOT / "target/planted" if bug else ROOT
    if bug:
        names = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT, text=True)
        for name in filter(lambda name: (ROOT / name).exists(), names.splitlines()):
            content, copy = (ROOT / name).read_bytes(), source / name
            if name in BUGS[bug]:
                right, wrong = BUGS[bug][name]
                if content.count(right.encode()) != 1:
                    raise SystemExit(f"{name} no longer says, once: {right}")
                content = content.replace(right.encode(), wrong.encode())
            if not copy.exists() or copy.read_bytes() != content:
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)
                shutil.copymode(ROOT / name, copy)
    target = source / "target"
    subprocess.run(["cargo", "build", "--locked", "--workspace", "--target-dir", target], cwd=source, check=True)
    return target / "debug/scoregate"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Builds the source with a bug, and prints the program's path.")
    parser.add_argument("bug", choices=BUGS)
    print(build(parser.parse_args().bug))
