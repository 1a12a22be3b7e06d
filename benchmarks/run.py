"""Prints the tables of docs/performance.md. Arguments, such as `heavy_gcc` or `regions`, choose rows."""

import sys
import tempfile
from pathlib import Path

from device_rows import DEVICE_ROWS

from measure import compare
from rows import ROWS
from scaling import SCALED, scale


def main(chosen: list[str]) -> None:
    rows = [make for make in ROWS + DEVICE_ROWS if not chosen or make.__name__ in chosen]
    if rows:
        elapsed, processor = "omppd, s | peer, s | ratio | goal", "omppd, CPU s | peer, CPU s | ratio | goal"
        print(f"| work | peer | {elapsed} | {processor} | floor | peak, MB |")
        print("|---|---|" + "--:|" * 10)
    for make in rows:
        with tempfile.TemporaryDirectory() as folder:
            print(compare(make(Path(folder)), Path(folder)), flush=True)
    scaled = [found for found in SCALED if not chosen or found.write.__name__ in chosen]
    if scaled:
        print("\n| input | command | small, s | large, s | growth | peak, MB |\n|---|---|--:|--:|--:|--:|")
    for found in scaled:
        with tempfile.TemporaryDirectory() as folder:
            print("\n".join(scale(found, Path(folder))), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
