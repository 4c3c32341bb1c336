"""`rqa` agrees with PyRQA, whose answers peers/record.py stored."""

import json
from pathlib import Path

import pytest
import torch

import fusiongaf

RECORD = json.loads((Path(__file__).parent / "peers" / "pyrqa.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("case", RECORD["cases"], ids=lambda case: "-".join(case["series"]))
def test_the_measures_are_pyrqas(case, dtype):
    series = [torch.tensor(RECORD["series"][name], dtype=dtype) for name in case["series"]]
    measures = fusiongaf.rqa(*series, **case["options"])
    found = {name: value.item() for name, value in measures.items()}
    assert found == pytest.approx(case["measures"], rel=1e-6)  # PyRQA divides in float32
