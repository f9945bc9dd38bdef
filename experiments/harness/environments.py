"""A virtual environment for each peer."""

import shutil
import subprocess
import sys
from pathlib import Path

REQUIREMENTS = {
    "deepxde": ["deepxde==1.15.0", "torch==2.16.0"],
    "jinns": [
        "jinns==1.10.2",
        "jax==0.12.2",
        "jaxlib==0.12.2",
        "equinox==0.13.8",
        "optax==0.2.9",
        "scipy==1.18.1",
    ],
}


def ensure(peer: str, root: Path, base_python: str = sys.executable) -> str:
    """The interpreter of the peer's environment, which is made unless it has these versions."""
    folder, wanted = root / peer, "\n".join(REQUIREMENTS[peer])
    python, installed = str(folder / "bin" / "python"), folder / "requirements.txt"
    if not installed.exists() or installed.read_text() != wanted:
        print(f"Installing {peer} in {folder}", flush=True)
        if not shutil.which(python):
            subprocess.run([base_python, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *REQUIREMENTS[peer]], check=True)
        installed.write_text(wanted)  # last, so that a broken installation is tried again
    return python
