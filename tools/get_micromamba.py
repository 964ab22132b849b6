"""Install micromamba from conda-forge into a folder, on a machine that has no conda tool."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def main(prefix: Path) -> None:
    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], ["micromamba"], virtual_packages=system)
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]).absolute()))
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
