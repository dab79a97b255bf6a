"""Installs packages from conda-forge. Usage: conda_install.py PREFIX PACKAGE..."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix: str, packages: list[str]) -> None:
    machine = VirtualPackage.detect()
    records = await solve(["conda-forge"], packages, virtual_packages=machine)
    await install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2:]))
    # The library's threads outlive its work, and can abort an interpreter that is shutting down.
    os._exit(0)
