"""One small table as people save it, some that must be refused, and what the command says."""

import io
import json

import pandas as pd
from click.testing import CliRunner

from trajecta.cli.main import main

CLEAN = "subject,age,sex,mmse\nZoë,70.5,F,29\nZoë,71.5,F,\nZoë,78.214,F,24\ns2,80,M,26\n"


def _saved(method, **options):
    content = io.BytesIO()
    getattr(pd.read_csv(io.StringIO(CLEAN)), method)(content, **options)
    return content.getvalue()


def same_tables():
    texts = {
        "clean": CLEAN,
        "windows": "\ufeff" + CLEAN.replace("\n", "\r\n") + ",,,\r\n",
        "tabs": CLEAN.replace(",", "\t"),
        "commas": CLEAN.replace(",", ";").replace(".", ","),
        "title": "Memory clinic\n\n" + CLEAN,
        "headers": CLEAN.replace("subject,age,sex,mmse", 'ID,"Age (years)",SEX,MMSE'),
    }
    return {f"{name}.csv": text.encode() for name, text in texts.items()} | {
        "cp1252.csv": CLEAN.encode("cp1252"),
        "utf16.txt": texts["tabs"].encode("utf-16"),
        "book.xlsx": _saved("to_excel", index=False),
        "table.parquet": _saved("to_parquet"),
    }


def wrong_tables():
    texts = {
        "short_row": "subject,age,sex,mmse,faq,moca\nP1,78,F,28,3,25\nP1,80,F,28,6\n",
        "word": CLEAN.replace("24", "high"),
        "impossible": CLEAN.replace("29", "99"),
        "label": CLEAN.replace("80,M", "80,1"),
        "no_age": CLEAN.replace("age", "height"),
        "no_measure": CLEAN.replace("mmse", "weight"),
        "empty": "",
    }
    return {f"{name}.csv": text.encode() for name, text in texts.items()}


def from_the_command(path, bundle, *options):
    """Its predictions, or its refusal with the file named as the service names it."""
    arguments = ["predict", str(path), "--model", str(bundle), "--json", *options]
    done = CliRunner().invoke(main, arguments, catch_exceptions=False)
    if done.exit_code:
        return done.stderr.partition("Error: ")[2].replace(str(path), "the file").strip()
    return json.loads(done.stdout)["predictions"]
