"""Results folders with the numbers that a test chooses, and no scans behind them."""

import numpy as np

from sonofetal import Result, growth
from sonofetal.io.atomic import json_bytes
from sonofetal.sheets.columns import as_id
from sonofetal.study.result import RECORD_FILE


def write_cohort(folder, rows, kind="brain"):
    """Each row has fields of a result. Its `sheet` has the user's cells, and `age` the given age."""
    for number, row in enumerate(rows):
        fields = {"case": f"s{number:05}", "status": "ok", "reason": ""} | row
        sheet = {heading: str(cell) for heading, cell in fields.pop("sheet", {}).items()}
        age = fields.pop("age", None)
        provenance = {
            "kind": kind,
            "listed": {"age_weeks": age} if age else {},
            "study": {role: as_id(sheet[role]) for role in ("woman", "visit") if role in sheet},
        }
        about = {"command": kind, "source": "gone.nii", "fingerprint": "", "versions": {"sonofetal": "0.1"}}
        result = Result(**about, **fields, manifest=sheet, provenance=provenance)
        (folder / result.case).mkdir(parents=True)
        content = json_bytes(result.as_json())
        for name in ("result.json", RECORD_FILE):
            (folder / result.case / name).write_bytes(content)
    (folder / "results.csv").write_text("\n" * (len(rows) + 1))
    return folder


def followed_women(count, seed=0):
    """Each has two visits of two scans. Our HC has an SD of 1.5 mm; the sonographer's is 2 mm less."""
    rng = np.random.default_rng(seed)
    rows = []
    for woman in range(count):
        z = rng.normal()
        for visit, age in enumerate((rng.uniform(18, 25), rng.uniform(27, 34)), 1):
            true_mm = growth.hc_mm(age, z)
            for hc_mm in (true_mm + rng.normal(0, 1.5, 2)).round(1).tolist():
                sheet = {"woman": f"W{woman}", "visit": visit, "Scanner": ("E10", "EPIQ")[woman % 2]}
                sheet["HC (mm)"] = round(true_mm - 2 + rng.normal(0, 3), 1)
                icv_ml = round(float(np.exp(8.284 - 83.942 / age + 0.1 * z + rng.normal(0, 0.02))), 2)
                hc_z = round(growth.CHARTS["hc"].z_score(hc_mm, age), 2)
                rows.append({"sheet": sheet, "age": age, "hc_mm": hc_mm, "hc_z": hc_z, "icv_ml": icv_ml})
    return rows
