"""What only an autoencoder gives: a person's embedding, and their measures at any age."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from trajecta.arrays import Floats
from trajecta.cohort.histories import Histories
from trajecta.cohort.measures import possible_range
from trajecta.errors import UserError, first_few, unknown_name
from trajecta.inference.batches import batches
from trajecta.inference.forecast import EXTRAPOLATED, ForecastModel
from trajecta.inference.risk import Member, RiskModel
from trajecta.inference.screening import NO_RESULT
from trajecta.models.deep.names import DECODER, EMBEDDING

OLDEST = 120
MAX_AGES = 100
SAME_VISIT = 1e-4  # years; an age this close after the latest visit is that visit's, rounded


def has_embedding(model: RiskModel) -> bool:
    return any(map(_embeds, model.members.values()))


class LatentModel:
    """A risk model's autoencoder. Of a blend's several, it is the first that has a decoder."""

    def __init__(self, model: RiskModel) -> None:
        self.model = model
        if not has_embedding(model):
            raise UserError(
                f"This version of {model.bundle.manifest.name} is {', '.join(model.members)}, and "
                "only an autoencoder gives embeddings and reconstructions. Give an autoencoder's "
                "version as NAME/VERSION; `trajecta models list` shows them."
            )
        self._member = max(filter(_embeds, model.members.values()), key=lambda m: bool(_decoder(m)))
        self._decoded = self._member.encoder.measures  # the derived ones too
        self.measures = tuple(name for name in self._decoded if name in model.measures)
        self._decoder = None
        if described := _decoder(self._member):
            file, self._reach = json.loads(described)
            self._decoder = model.bundle.session(file)

    def embed(self, histories: Histories) -> tuple[Floats, list[list[str]]]:
        """At each person's latest visit: (people, size) embeddings, and that person's flags."""
        flags = self._flags(histories)
        return np.concatenate([codes for _, _, codes in self._embedded(histories)]), flags

    def reconstruct(
        self, histories: Histories, ages: Floats, measures: Sequence[str]
    ) -> tuple[Floats, list[list[str]]]:
        """(people, times, measures) at `ages`, (people, times), and each person's flags.

        Values are in the input's units, for the person's latest head size and scanner. After the
        latest visit they are the forecaster's medians, NaN where it has none: the decoder saw only
        people who had not yet converted, and would have everyone stay well.
        """
        self._require_answerable(ages, measures)
        flags = self._flags(histories)
        years = ages - histories.age[histories.latest, None]
        for person in np.flatnonzero((years < self._reach[0]).any(axis=1)):
            flags[person].append(
                f"{EXTRAPOLATED}: the model was trained {-self._reach[0]:.1f} years back"
            )
        is_later = years > SAME_VISIT
        later = self._forecast(histories, years, measures, flags) if is_later.any() else np.nan
        preparation = self.model.preparation
        columns = [self._decoded.index(name) for name in measures]
        recorded = [preparation.measures.index(name) for name in measures]
        parts, start = [], 0
        for batch, prepared, codes in self._embedded(histories):
            values = self._decode(codes, years[start : start + len(codes)])
            values += self._personal_offsets(prepared, codes)[:, None]
            divisors = preparation.divisors(batch)[batch.latest][:, None, recorded]
            parts.append(values[:, :, columns] * divisors)
            start += len(codes)
        limits = np.array([possible_range(name) or (-np.inf, np.inf) for name in measures])
        decoded = np.concatenate(parts).clip(*limits.T.astype(np.float32))
        return np.where(is_later[:, :, None], later, decoded), flags

    @cached_property
    def _forecaster(self) -> ForecastModel:
        try:
            return ForecastModel(self.model.bundle)
        except UserError as error:
            raise UserError(f"An age after the latest visit needs a forecast. {error}") from None

    def _forecast(
        self, histories: Histories, years: Floats, measures: Sequence[str], flags: list[list[str]]
    ) -> Floats:
        """(people, times, measures) at those of `years` that lie ahead. It adds to `flags`."""
        reach = self._forecaster.reach
        known = [name for name in measures if name in reach]
        found = self._forecaster.forecast(
            histories, np.maximum(years, SAME_VISIT), known or measures
        )
        lacking = [name for name in measures if name not in reach]
        for person in np.flatnonzero((years > SAME_VISIT).any(axis=1)):
            added = [
                flag for flag in found.flags[person] if flag.startswith((EXTRAPOLATED, NO_RESULT))
            ]
            flags[person] += added + [f"not forecast: {first_few(lacking)}"] * bool(lacking)
        values = np.full((*years.shape, len(measures)), np.nan, dtype=np.float32)
        columns = [found.measures.index(name) for name in known]
        values[:, :, [name in reach for name in measures]] = found.value[:, :, columns]
        return values

    def _flags(self, histories: Histories) -> list[list[str]]:
        """What withholds a risk only flags these results."""
        flags = self.model.screen(histories, histories.latest).flags
        return [[flag.removeprefix(f"{NO_RESULT}: ") for flag in own] for own in flags]

    def _require_answerable(self, ages: Floats, measures: Sequence[str]) -> None:
        if self._decoder is None:
            raise UserError(
                "This autoencoder was trained with `decoders: false`, so it cannot reconstruct."
            )
        for name in measures:
            if name not in self.measures:
                raise unknown_name("measure", name, self.measures)
        if not measures or not 1 <= ages.shape[1] <= MAX_AGES:
            raise UserError(f"Ask for at least one measure, at 1 to {MAX_AGES} ages.")
        if len(impossible := ages[~((ages >= 0) & (ages <= OLDEST))]):
            raise UserError(f"An age must be from 0 to {OLDEST} years, not {impossible[0]:g}.")

    def _embedded(self, histories: Histories) -> Iterator[tuple[Histories, Histories, Floats]]:
        """Runs of people: as recorded, as prepared, and their embeddings."""
        for batch, rows in batches(histories.with_measures(self.model.measures), histories.latest):
            prepared = self.model.preparation.apply(batch)
            inputs = self._member.encoder.encode(prepared, rows)
            yield batch, prepared, self._member.session.run([EMBEDDING], inputs)[0]

    def _decode(self, codes: Floats, years: Floats) -> Floats:
        assert self._decoder is not None
        values: Floats = self._decoder.run(None, {EMBEDDING: codes, "years": years.astype("f4")})[0]
        return values

    def _personal_offsets(self, prepared: Histories, codes: Floats) -> Floats:
        """(people, measures) how far the person's own values lie from the decoder's, on average.

        A code trained to predict keeps too little to give back every measure's personal level.
        """
        years = prepared.age - prepared.age[prepared.latest[prepared.person]]
        decoded = self._decode(codes[prepared.person], years[:, None])[:, 0]
        residuals = prepared.with_measures(self._decoded).values - decoded
        seen, starts = ~np.isnan(residuals), prepared.offsets[:-1]
        totals = np.add.reduceat(np.where(seen, residuals, 0), starts)
        offsets: Floats = totals / np.maximum(np.add.reduceat(seen, starts), 1)
        return offsets


def _embeds(member: Member) -> bool:
    return any(output.name == EMBEDDING for output in member.session.get_outputs())


def _decoder(member: Member) -> str | None:
    described: str | None = member.session.get_modelmeta().custom_metadata_map.get(DECODER)
    return described
