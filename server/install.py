"""`install.py FOLDER MODULE` gives the extension an environment of its own, with what this interpreter lacks.

The environment sees this interpreter's packages, so pip fetches only the rest, and changes none of them.
"""

import os
import shutil
import site
import subprocess
import sys
import threading
import venv
from pathlib import Path

HERE = Path(__file__).parent
#: The extra that brings each of these. Extras are large, and are installed only when such a module is asked for.
EXTRAS = {"torch": "torch", "peft": "torch", "pyarrow": "parquet"}


def requirements(module: str) -> list[str]:
    sys.path.append(str(HERE / "libs"))
    import tomli  # type: ignore[import-not-found, unused-ignore]

    project = tomli.loads((HERE.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return [*project["dependencies"], *(project["optional-dependencies"][EXTRAS[module]] if module in EXTRAS else ())]


def install(folder: Path, module: str) -> int:
    builder = venv.EnvBuilder(with_pip=True, symlinks=os.name != "nt")
    builder.create(folder)
    python = builder.ensure_directories(folder).env_exe
    theirs = [*([site.getusersitepackages()] if site.ENABLE_USER_SITE else ()), *site.getsitepackages()]
    ours = next(folder.glob("[Ll]ib/**/site-packages"))
    (ours / "interpreter.pth").write_text(f"import site; list(map(site.addsitedir, {theirs!a}))\n", encoding="ascii")

    command = [python, "-I", "-m", "pip", "install", "--disable-pip-version-check", "--no-input", *requirements(module)]
    pip = subprocess.Popen(command, stdin=subprocess.DEVNULL)

    def end_with_input() -> None:  # The extension closes it to cancel, and so does its own end.
        os.read(0, 1)
        pip.terminate()

    threading.Thread(target=end_with_input, daemon=True).start()
    return pip.wait()


def main(folder: Path, module: str) -> int:
    is_new, status = not folder.exists(), 1
    try:
        status = install(folder, module)
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"{sys.executable} cannot make an environment (on Debian, install python3-venv): {error}")
    finally:
        if status and is_new:
            shutil.rmtree(folder, ignore_errors=True)
    return status


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2]))
