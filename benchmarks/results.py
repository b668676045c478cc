"""Keeps a benchmark's raw result in `benchmarks/results/`, from which the docs take their figures."""

import json
from pathlib import Path

FOLDER = Path(__file__).with_name("results")


def keep(name: str, result: object) -> None:
    FOLDER.mkdir(exist_ok=True)
    rounded = json.loads(json.dumps(result), parse_float=lambda text: float(f"{float(text):.4g}"))
    (FOLDER / f"{name}.json").write_text(json.dumps(rounded, indent=1, ensure_ascii=False) + "\n")
