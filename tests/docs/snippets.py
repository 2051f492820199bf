#!/usr/bin/env python3
"""Checks that each block of C++ in the manual comes from one file that the build compiles.

The block's statements must all be in that file, in order. Comments and white space do not count.
"""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def statements(code: str) -> list[str]:
    """A line for the preprocessor counts as one, and so does what comes before or after a brace."""
    code = re.sub(r"^#.*", r"\g<0>;", re.sub(r"//.*", "", code), flags=re.MULTILINE)
    return re.findall(r"[^;{}]*[;{}]|[^;{}]+", re.sub(r"\s", "", code))


def count_found(block: list[str], source: list[str]) -> int:
    rest = iter(source)
    return next((count for count, statement in enumerate(block) if statement not in rest), len(block))


def main() -> int:
    files = [file for folder in ("examples", "tests") for file in (ROOT / folder).rglob("*.cpp")]
    sources = [statements(file.read_text("utf-8")) for file in files if "compile_errors" not in file.parts]
    checked = failed = 0
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/**/*.md"))]:
        text = page.read_text("utf-8")
        for match in re.finditer(r"```(?:cpp|c\+\+)\n(.*?)```", text, flags=re.DOTALL):
            block = statements(match[1])
            found = max(count_found(block, source) for source in sources)
            checked += 1
            if found < len(block):
                failed += 1
                line = text.count("\n", 0, match.start()) + 1
                print(f"{page.relative_to(ROOT)}:{line}: no example or test follows this block as far as {block[found]}")
    print(f"{checked - failed} of {checked} blocks are compiled")
    return int(failed > 0 or checked == 0)


if __name__ == "__main__":
    sys.exit(main())
