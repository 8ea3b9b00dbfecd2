"""Simulated labelled cases: one made-up mix for each fault, scattered."""

import numpy as np

MIXES = {
    "PD": (900, 50, 15, 2, 0),
    "D1": (300, 40, 8, 25, 140),
    "D2": (300, 110, 14, 180, 190),
    "T1": (60, 150, 140, 18, 0),
    "T2": (70, 240, 90, 160, 1),
    "T3": (110, 330, 90, 700, 12),
}


def write_cases(path, each=15, labels=None, counts=None, sources=("east", "west", "west_raw")):
    """Write a CSV file. `labels` rewords faults, and `counts` overrides `each` for some."""
    random = np.random.default_rng(0)
    lines = ["source,h2,ch4,c2h6,c2h4,c2h2,fault"]
    for fault, mix in MIXES.items():
        for number in range((counts or {}).get(fault, each)):
            gases = np.array(mix) * random.lognormal(0, 0.15, 5) * random.lognormal(0, 0.7)
            cells = [sources[number % len(sources)], *(f"{gas:.1f}" for gas in gases), (labels or {}).get(fault, fault)]
            lines.append(",".join(cells))
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path
