"""The second half of check-image: run the built image, and print what it measures."""

import json
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pyreadstat

from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.cohort.table import OUTCOME_AGES
from trajecta.cohort.writing import write_csv

ABSENT = ["torch", "sklearn", "kedro", "dvc", "mlflow", "scipy", "onnx"]
MAX_MB = 800
TOLERANCE = 1e-6
PEOPLE = 50


def output(*command, **options):
    return subprocess.check_output([str(part) for part in command], text=True, **options).strip()


def require(condition, claim):
    if not condition:
        sys.exit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def try_serving(container, root, config, scratch):
    finder = f"import importlib.util as u; print(*filter(u.find_spec, {ABSENT}))"
    found = output("buildah", "run", container, "python", "-c", finder)
    require(not found, f"it has none of {', '.join(ABSENT)}")
    size, bundles = megabytes(root), megabytes(root / "bundles")

    arguments = [part.replace("0.0.0.0", "127.0.0.1") for part in config["Cmd"]]
    (scratch / "started").touch()
    with serving(container, [*config["Entrypoint"], *arguments]) as service:
        try_service(service, scratch)
    written = output(
        "find", root, "-path", root / "tmp", "-prune", "-o",
        "-uid", "10001", "-newer", scratch / "started", "-print",
    )  # fmt: skip
    require(not written, "it wrote nothing outside /tmp")
    require(size < MAX_MB, f"it is {size} MB unpacked, with {bundles} MB of bundles")


def try_bento(container, root, config, scratch):
    with serving(container, [*config["Entrypoint"], "serve", "--host", "127.0.0.1"]) as service:
        try_service(service, scratch)
    print(f"It is {megabytes(root)} MB unpacked.")


def try_service(service, scratch):
    models = json.loads((scratch / "package/trajecta-package.json").read_bytes())["models"]
    for model in models:
        bundle = scratch / "package/bundles" / model["name"]
        if json.loads((bundle / "manifest.json").read_bytes())["kind"] == "risk":
            compare_with_predict(service, model, bundle, scratch / "visits.csv")
    try_simulators(service)
    refused = service.post("/predict", json={}, headers={"Authorization": ""})
    require(refused.status_code == 401, "it refuses a request without the token")


@contextmanager
def serving(container, command):
    token = secrets.token_hex()
    start = time.monotonic()
    process = psutil.Popen(
        ["buildah", "run", "--env", f"TRAJECTA_API_TOKEN={token}", container, *command],
        stdout=subprocess.DEVNULL,
    )
    headers = {"Authorization": f"Bearer {token}"}
    try:
        with httpx.Client(base_url="http://127.0.0.1:3000", headers=headers, timeout=60) as service:
            while process.poll() is None and time.monotonic() - start < 300:
                with suppress(httpx.TransportError):
                    if service.get("/readyz").is_success:
                        break
                time.sleep(0.05)
            seconds = time.monotonic() - start
            own = [child for child in process.children(True) if "python" in child.exe()]
            cpu = sum(sum(child.cpu_times()[:2]) for child in own)
            memory = sum(child.memory_full_info().pss for child in own) / 1e6
            require(
                own and service.get("/readyz").is_success,
                f"it is ready in {seconds:.1f} s ({cpu:.1f} s of CPU), in {memory:.0f} MB",
            )
            yield service
        own[0].terminate()
        require(process.wait(60) == 0, "it stops cleanly on SIGTERM")
    finally:
        with suppress(psutil.NoSuchProcess):
            for child in [*process.children(True), process]:
                child.kill()


def compare_with_predict(service, model, bundle, file):
    visits = simulate_cohort(SimulatorSettings(people=PEOPLE, seed=99, snps=0)).visits
    visits = visits.drop(columns=[*OUTCOME_AGES, "site"], errors="ignore")
    write_csv(visits, file)
    printed = json.loads(output("trajecta", "predict", file, "--model", bundle, "--json"))
    expected = {row["subject"]: row["risk"] for row in printed["predictions"]}
    subjects = [
        {
            "subject": subject,
            "visits": json.loads(own.to_json(orient="records", double_precision=15)),
        }
        for subject, own in visits.set_index("subject").groupby("subject")
    ]
    answer = service.post("/predict", json={"model": model["name"], "subjects": subjects}).json()
    require(answer.get("model", {}).get("digest") == model["digest"], f"it serves {model['name']}")
    answers = {"JSON": answer}
    for kind, content in saved(visits, file).items():
        query = {"model": model["name"]}
        answers[kind] = service.post("/predict/file", params=query, content=content).json()
    for kind, answer in answers.items():
        risks = {row["subject"]: row["risk"] for row in answer.get("predictions", ())}
        gap = max(abs((risks.get(name, 2) or -1) - (risk or -1)) for name, risk in expected.items())
        require(gap < TOLERANCE, f"as {kind}, risks are within {gap:.1g} of `trajecta predict`")


def saved(visits, file):
    """The table in a file of each kind that needs a library of its own."""
    table = pd.read_csv(file)
    table.to_excel(file.with_suffix(".xlsx"), index=False)
    pyreadstat.write_sav(table, file.with_suffix(".sav"))
    return {
        "UTF-16 CSV": file.read_text().encode("utf-16"),
        "Parquet": visits.to_parquet(),
        "a workbook": file.with_suffix(".xlsx").read_bytes(),
        "SPSS": file.with_suffix(".sav").read_bytes(),
    }


def try_simulators(service):
    schemas = service.get("/docs.json").json()["components"]["schemas"]
    questions = {"/memory/simulate": "MemorySimulation", "/equivalence/simulate": "Experiment"}
    for path, name in questions.items():
        answer = service.post(path, json=schemas[name]["examples"][0])
        require(
            answer.is_success, f"{path} first answers in {answer.elapsed.total_seconds():.1f} s"
        )
    require(service.get("/").is_success, "it serves its page")


def try_pipeline(container, root, config, scratch):
    build = "import psycopg2, torch; print(torch.version.cuda)"
    cuda = output("buildah", "run", container, "python", "-c", build)
    require(cuda == "None", f"it is {megabytes(root)} MB, with the CPU build of torch")
    quick = (
        "import pathlib, yaml; path = pathlib.Path('conf/base/parameters.yml');"
        "settings = yaml.safe_load(path.read_text());"
        "settings['models'] = {'last_visit': {'family': 'last_visit'}};"
        "path.write_text(yaml.safe_dump(settings))"
    )
    steps = f'trajecta init . && python -c "{quick}" && trajecta run && trajecta audit verify'
    done = subprocess.run(["buildah", "run", container, "sh", "-c", steps])
    require(done.returncode == 0, "it makes a workspace, trains, registers and verifies")


def megabytes(folder):
    return int(
        output("du", "--summarize", "--apparent-size", "--block-size=MB", folder).split("MB")[0]
    )


def main(target, scratch):
    image = f"localhost/trajecta-{target}"
    config = json.loads(output("buildah", "inspect", "--type", "image", image))["OCIv1"]["config"]
    container = output("buildah", "from", "--pull-never", image)
    try:
        root = Path(output("buildah", "mount", container))
        user = "1034" if target == "bento" else "10001"
        require(output("buildah", "run", container, "id", "-u") == user, f"it runs as user {user}")
        check = {"serving": try_serving, "pipeline": try_pipeline, "bento": try_bento}[target]
        check(container, root, config, scratch)
    finally:
        output("buildah", "rm", container)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
