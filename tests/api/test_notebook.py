import json
from pathlib import Path

import pandas as pd

NOTEBOOK = Path(__file__).parents[2] / "examples" / "pbcseq.ipynb"


def test_the_notebook_runs_and_its_risks_foretell_the_deaths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for cell in json.loads(NOTEBOOK.read_bytes())["cells"]:
        assert not cell.get("outputs")
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)

    assert (names["board"]["auc"] > 0.85).all()
    people = names["trial"].groupby("id").last()
    died = (people["status"] == 2) & (people["futime"] < 5 * 365.25)
    risks = pd.Series(names["risks"]["risk_5y"].array, names["risks"]["subject"].astype(int))
    by_outcome = risks.groupby(died).mean()
    assert by_outcome[True] > by_outcome[False] + 0.2
