"""Answers that need other models than the running service holds."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.training.fitting import train
from trajecta.cohort.tasks import Task
from trajecta.errors import UserError
from trajecta.inference.latent import LatentModel
from trajecta.inference.prediction_log import PredictionLog
from trajecta.serving.risk_messages import (
    People,
    PeopleToExplain,
    PeopleToReconstruct,
    PeopleToScore,
)
from trajecta.serving.risks import ServedRisk
from trajecta.training.forecasting import with_forecaster
from trajecta.training.study import Study

FEW = 4


@pytest.fixture(scope="module")
def histories(cohort):
    return cohort.histories.up_to(cohort.histories.latest[:FEW])


@pytest.fixture
def log(tmp_path):
    return PredictionLog(tmp_path / "log", b"key")


@pytest.fixture(scope="module")
def genotyped(people, cohort):
    snps, counts = cohort.genotypes.snps, cohort.genotypes.counts.tolist()
    return [
        own | {"genotypes": {snp: n if n >= 0 else None for snp, n in zip(snps, row, strict=True)}}
        for own, row in zip(people[:FEW], counts, strict=False)
    ]


@pytest.fixture(scope="module")
def autoencoder(study, forecaster):
    served = train(study, "autoencoder", members=1, epochs=2).bundle
    return ServedRisk(with_forecaster(served, forecaster))


def test_embeddings_are_the_librarys_and_read_genotypes(autoencoder, genotyped, people, histories):
    def embed(subjects):
        return [own.embedding for own in autoencoder.embed(People(subjects=subjects)).embeddings]

    assert_allclose(embed(genotyped), LatentModel(autoencoder.model).embed(histories)[0], atol=1e-6)
    assert embed(genotyped) != embed(people[:FEW])
    assert_allclose(embed([people[0], genotyped[1]])[0], embed(people[:1])[0], atol=1e-6)


def test_reconstructions_are_the_librarys(autoencoder, genotyped, histories):
    latent, ages = LatentModel(autoencoder.model), [72.0, 75.0, 80.0]
    measures = list(latent.measures[:2])
    expected, _ = latent.reconstruct(histories, np.tile(ages, (FEW, 1)), measures)
    question = PeopleToReconstruct(subjects=genotyped, ages=ages, measures=measures)
    answers = autoencoder.reconstruct(question).reconstructions
    values = [[own.values[name] for name in measures] for own in answers]
    assert_allclose(values, expected.transpose(0, 2, 1), rtol=1e-5)
    with pytest.raises(UserError, match="Unknown measure 'height'"):
        autoencoder.reconstruct(question.model_copy(update={"measures": ["height"]}))


def test_the_next_diagnosis_gives_each_class(study, people, histories, log):
    next_year = Study("next", Task(kind="next_diagnosis"), study.cohort, study.split)
    served = ServedRisk(train(next_year, "last_visit").bundle)
    answers = served.predict(PeopleToScore(subjects=people[:FEW]), log).predictions
    assert list(answers[0].probabilities) == ["CN", "MCI", "Dementia"]
    expected = served.model.probabilities(histories, histories.latest)
    assert_allclose([list(own.probabilities.values()) for own in answers], expected)


def test_a_diagnosis_drives_the_next_one(study, log):
    next_year = Study("next", Task(kind="next_diagnosis"), study.cohort, study.split)
    served = ServedRisk(train(next_year, "last_visit").bundle)
    known, unknown = (
        served.explain(PeopleToExplain(subjects=[{"subject": "a", "visits": [own]}]), log)
        for own in ({"age": 75, "mmse": 26, "diagnosis": "Dementia"}, {"age": 75, "mmse": 26})
    )
    first = known.predictions[0].drivers[0]
    assert first.measure == "diagnosis"
    assert first.change == pytest.approx(known.predictions[0].risk - unknown.predictions[0].risk)


def test_a_retrospective_score_is_never_called_a_risk(study, people, log):
    matched = replace(study, task=Task(from_stage="MCI", design="retrospective"))
    served = ServedRisk(train(matched, "last_visit").bundle)
    (answer,) = served.predict(PeopleToScore(subjects=people[:1]), log).predictions
    assert answer.model_fields_set & {"risk", "score"} == {"score"}
