"""Run every benchmark, or those named, each in a process of its own."""

import subprocess
import sys
from pathlib import Path

SUPPORT = {"__init__", "__main__", "timing", "cohorts"}

available = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - SUPPORT)
for name in sys.argv[1:] or available:
    if name not in available:
        sys.exit(f"No benchmark is called {name}. Choose from: {', '.join(available)}.")
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
