"""A study's own stages, and the one among them that its event is."""

from dataclasses import replace

from trajecta.cohort.histories import STAGES
from trajecta.cohort.labels import label_key
from trajecta.errors import UserError
from trajecta.reading.mapping import Format
from trajecta.reading.request import Request


def is_death(event: str | None) -> bool:
    return label_key(event or "") in ("death", "dead", "died", "deceased", "mortality")


def with_stages(format: Format, request: Request) -> Format:
    """`format` with the stages and event that the request names, or else with its own.

    An event that is none of the usual stages makes two: the state before it, and the event.
    """
    event = request.event or format.event
    stages = tuple(map(str, request.stages or format.stages))
    if not stages:
        is_usual = event is None or label_key(event) in map(label_key, STAGES)
        stages = STAGES if is_usual else ("alive" if is_death(event) else "well", str(event))
    by_key = {label_key(stage): stage for stage in stages}
    if len(by_key) < max(len(stages), 2):
        raise UserError("`stages` needs two or more different names, from the mildest.")
    if event is not None:
        if label_key(event) not in list(by_key)[1:]:
            raise UserError(
                f"The event {event!r} must be one of the later stages: {', '.join(stages[1:])}. "
                "List the study's own under `stages`."
            )
        event = by_key[label_key(event)]
    # A diagnosis whose labels all stand for other stages says nothing about these.
    meanings = {
        label_key(meaning)
        for column in format.columns.get("diagnosis", ())
        for meaning in (column.labels or {}).values()
        if meaning is not None
    }
    columns = dict(format.columns)
    if meanings and meanings.isdisjoint(by_key) and stages != tuple(format.stages or STAGES):
        del columns["diagnosis"]
    return replace(format, stages=stages, event=event, columns=columns)
