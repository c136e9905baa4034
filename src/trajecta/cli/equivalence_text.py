"""What `trajecta equivalence` prints for a person, from the results that --json prints."""

from typing import Any

from trajecta.cli.output import table


def span(ends: list[float] | None, digits: int = 3) -> str | None:
    return " to ".join(f"{end:.{digits}f}" for end in ends) if ends else None


def describe_population(summary: dict[str, Any]) -> str:
    stages = (
        [row["stage"], row["mastered"], row["blocks"], span(row["interval"])]
        for row in summary["stages"]
    )
    parts = [summary["outcome"], table(["stage", "mastered", "blocks", "95% interval"], stages)]
    if summary["tests"]:
        tests = ([row["stage"], row["accuracy"], span(row["interval"])] for row in summary["tests"])
        parts.append(table(["test", "accuracy", "95% interval"], tests))
    if summary["mastered"]:
        groups = {row["kind"]: row for row in summary["kinds"]}
        groups |= {f"derived, {r['nodal_distance']}-node": r for r in summary["nodal_distances"]}
        rows = (
            [name, row["accuracy"], span(row["interval"]), span(row["agent_range"])]
            for name, row in groups.items()
        )
        parts.append(table(["relations", "accuracy", "95% interval", "95% of agents"], rows))
        names, accuracies = summary["categories"], iter(summary["relations"])
        grid = ([name, *(next(accuracies)["accuracy"] for _ in names)] for name in names)
        parts.append(table(["sample", *names], grid))
    return "\n\n".join(parts)


def describe_fit(fit: dict[str, Any], label_of_all: str) -> str:
    def interval(each: dict[str, Any]) -> str:
        text = "{estimate:.3g} ({low:.3g} to {high:.3g})".format(**each)
        return text + " ?" * (not each.get("determined", True))

    people, groups = fit["participants"], {label_of_all: fit["group"]} | fit["groups"]
    rivals = [row["method"] for row in fit["methods"][1:] if not row["ruled_out"]]
    count = f"{len(people):,} participant{'s' * (len(people) > 1)}"
    lines = [f"Fitted {count} with the {fit['method']} method."]
    if rivals:
        lines.append(f"These trials cannot tell it from {_any_of(rivals)}.")
    if fit["undetermined"]:
        lines.append(f"These trials cannot determine {_any_of(fit['undetermined'])}.")
    lines += fit["notes"]
    lines.append("In brackets are 95% intervals, and ? marks a value that is not determined.")
    own = [name for name in fit["group"] if name in people[0]]
    tables = {
        ("method", "log-likelihood", "AIC behind the best"): [
            [row["method"], row["log_likelihood"], row["behind_best"]] for row in fit["methods"]
        ],
        ("group", "parameter", "median", "spread"): [
            [label, name, interval(each), each["spread"]]
            for label, group in groups.items()
            for name, each in group.items()
        ],
        ("groups", "parameter", "difference", "excludes 0"): [
            [" - ".join(row["groups"]), row["parameter"], interval(row), "yes" * row["differs"]]
            for row in fit["differences"]
        ],
        ("participant", "trials", *own): [
            [row["participant"], row["trials"], *(interval(row[name]) for name in own)]
            for row in people
        ],
    }
    return "\n\n".join(["\n".join(lines), *(table(*each) for each in tables.items() if each[1])])


def describe_runs(runs: list[dict[str, Any]]) -> str:
    def row(summary: dict[str, Any]) -> list[object]:
        blocks = (stage["blocks"] for stage in summary["stages"])
        return [
            summary["condition"],
            summary["mastered"],
            summary["derived"] and summary["derived"]["accuracy"],
            min((each["accuracy"] for each in summary["relations"]), default=None),
            summary["iterations"],
            " ".join(f"{count:.2f}" if count else "-" for count in blocks),
        ]

    header = ["condition", "mastered", "derived", "weakest", "iterations", "blocks in each stage"]
    return table(header, map(row, runs))


def describe_design(design: dict[str, Any]) -> str:
    header = ["structure", "search rank", "mean", "weakest", "behind the best (95%)", "known as"]
    rows = (
        [
            *map(row.get, ["structure", "rank", "mean", "weakest"]),
            span(row["behind_best"], digits=5),
            row["classic"],
        ]
        for row in design["confirmed"]
    )
    lines = [
        f"Ranked {design['structures']:,} structures, then confirmed these.",
        design["outcome"],
    ]
    if stage := design["scored_after"]:
        lines.append(f"The scores are from after the last stage, {stage}, and any delay up to it.")
    return f"{' '.join(lines)}\n\n{table(header, rows)}"


def _any_of(names: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
