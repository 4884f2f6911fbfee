"""How the extension starts the server that it bundles, on an interpreter that may have nothing installed."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

HERE = Path(__file__).parent
LIBRARIES = str(HERE / "libs")


class BundledFirst:
    """This process takes the bundled libraries, whose releases are known to work together.

    Workers inherit only `sys.path`, so there the user's packages find the releases that they were installed with.
    """

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return None if path else PathFinder.find_spec(name, [LIBRARIES])


if __name__ == "__main__":
    sys.path[:] = [str(HERE), *sys.path, LIBRARIES]
    sys.meta_path.insert(0, BundledFirst())
    from weightlint.cli import main

    sys.exit(main())
