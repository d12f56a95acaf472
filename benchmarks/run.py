"""Prints each of upslope's figures beside its peer's: `python benchmarks/run.py [SECTION ...]`."""

import importlib
import sys
from pathlib import Path

SECTIONS = [path.stem.removeprefix("bench_") for path in sorted(Path(__file__).parent.glob("bench_*.py"))]

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        if section not in SECTIONS:
            sys.exit(f"Choose from: {', '.join(SECTIONS)}")
        print(f"\n{section}")
        importlib.import_module(f"bench_{section}").main()
