"""Runs the speed benchmarks one after another, and prints a Markdown table. Give module names to run only those."""

import subprocess
import sys

MODULES = (
    "pipeline",
    "payloads",
    "networks",
    "optimisers",
    "diagnose",
    "history",
    "thermal",
    "meter",
    "iec61850_source",
    "learning",
    "page",
    "metrics",
    "long_history",
    "footprint",
    "watch",
    "hub",
    "hub_laboratory",
    "scada",
)

print("| What | edgephm | Alternative | Ratio | Goal |\n|---|---|---|---|---|", flush=True)
for module in sys.argv[1:] or MODULES:  # a process each, so that none inherits another's memory or threads
    subprocess.run([sys.executable, "-m", f"benchmarks.{module}"], check=True)
