import sys
from pathlib import Path

# The benchmarks share the tests' inputs and their client for the server.
sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
