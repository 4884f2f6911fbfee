import os
import sys

# `python -m` puts the working folder first on the path, where a checked project's `json.py` would be run as ours.
_has_working_folder = not getattr(sys.flags, "safe_path", sys.flags.isolated)
if _has_working_folder and sys.path[0] != os.path.dirname(os.path.dirname(__file__)):
    del sys.path[0]

from weightlint.cli import main  # noqa: E402

sys.exit(main())
