"""The pieces of the networks, each against its definition."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from tests.models.deep.cohorts import cohort, histories_of, predict
from trajecta.models import autoencoder, cnn
from trajecta.models.deep.joint_loss import People, dynamic_loss, prediction_loss, static_loss
from trajecta.models.deep.loop import Schedule, Validation, descend, stop_early, validation_splits
from trajecta.models.deep.noise import measurement_noise
from trajecta.models.deep.optimiser import AdamW, one_cycle
from trajecta.models.deep.recurrent import PeepholeLstm
from trajecta.models.deep.resnet import resnet
from trajecta.models.deep.rows import ColumnConvolution
from trajecta.models.deep.runtime import CPU, repeatable


def test_peepholes_follow_the_equations():
    with repeatable():
        layer, records = PeepholeLstm(5, 3), torch.randn(2, 4, 5)
    weights = {name: value.numpy() for name, value in layer.state_dict().items()}
    w_x, w_h = (np.split(weights[f"from_{of}.weight"].T, 4, axis=1) for of in ("record", "state"))
    w_ck, w_cf = np.split(weights["from_old_cell.weight"].T, 2, axis=1)
    w_co, b = weights["from_new_cell.weight"].T, np.split(weights["from_record.bias"], 4)
    h = c = np.zeros((2, 3))
    for x in records.numpy().swapaxes(0, 1):
        k = expit(x @ w_x[0] + h @ w_h[0] + c @ w_ck + b[0])
        f = expit(x @ w_x[1] + h @ w_h[1] + c @ w_cf + b[1])
        c = f * c + k * np.tanh(x @ w_x[2] + h @ w_h[2] + b[2])
        h = expit(x @ w_x[3] + h @ w_h[3] + c @ w_co + b[3]) * np.tanh(c)
    assert_allclose(layer(records)[:, -1].detach(), h, atol=1e-6)


@pytest.mark.parametrize(("depth", "imagenet"), [(18, 11_689_512), (34, 21_797_672)])
def test_the_full_width_has_the_standard_number_of_weights(depth, imagenet):
    images, options = torch.zeros(2, 9, 4), {"side": None, "dropout": 0, "emphasise": False}
    network = resnet(images, cohort("level", 20), depth=depth, width=64, stem="square", **options)
    # One input channel in place of 3, and 2 classes in place of 1,000.
    expected = imagenet - 2 * 64 * 7 * 7 - 998 * 513
    assert sum(weights.numel() for weights in network.parameters()) == expected


def test_noise_comes_from_repeat_visits_or_else_from_the_mixed_model():
    yearly = histories_of([4] * 300, missing=0)
    assert_allclose(measurement_noise(yearly), 0.5, rtol=0.12)
    age, values = yearly.age.copy(), yearly.values.copy()
    age[1:80:4] = age[0:80:4] + 0.02
    values[1:80:4] = values[0:80:4] + 0.1
    repeated = replace(yearly, age=age, values=values)
    assert_allclose(measurement_noise(repeated), np.std([0, 0.1], ddof=1), rtol=1e-3)
    assert not measurement_noise(histories_of([1] * 50)).any()


@pytest.fixture(scope="module")
def joint():
    training = cohort("level", 40, missing=0.3)
    trained = autoencoder.fit(training, autoencoder.Settings(members=1, epochs=1), 0)
    people = People(training, trained.encoder, trained.encoder.records(training.histories), CPU)
    return trained, training, trained.network.members[0], people.batch(np.arange(len(people)))


def test_one_pass_over_a_person_gives_each_point_what_it_is_given_alone(joint):
    trained, training, network, batch = joint
    masking = replace(trained.encoder, loadings=np.empty(0))  # as training does
    inputs = masking.encode(training.histories, training.points)
    _, alone = trained.network(**{name: torch.tensor(array) for name, array in inputs.items()})
    assert_allclose(batch.codes(network).detach(), alone.detach(), atol=1e-6)


@pytest.mark.parametrize("forecast", [True, False])
def test_masked_entries_never_affect_the_loss(joint, forecast):
    _, _, network, batch = joint
    codes = batch.codes(network)

    def loss(records):
        with repeatable():
            return dynamic_loss(network, replace(batch, records=records), codes, forecast).item()

    padding = torch.arange(batch.records.shape[1]) >= batch.lengths[:, None]
    masked = (batch.records[..., 6:12] == 1) | padding[..., None]
    for changed, matters in ((masked, False), (~masked, True)):
        records = batch.records.clone()
        records[..., :6][changed] = 1e6
        assert (loss(records) != loss(batch.records)) == matters
    ungenotyped = replace(batch, genotypes=torch.full_like(batch.genotypes, -1))
    assert static_loss(network, ungenotyped, codes) == 0 < static_loss(network, batch, codes)


def test_unlabelled_people_train_the_decoders_but_not_the_predictor(joint):
    _, _, network, batch = joint
    codes, unlabelled = batch.codes(network), batch.weights == 0
    (predicting,) = torch.autograd.grad(prediction_loss(network, batch, codes), codes)
    (decoding,) = torch.autograd.grad(dynamic_loss(network, batch, codes, True), codes)
    assert not predicting[unlabelled].any()
    assert predicting[~unlabelled].any(dim=1).all()
    assert decoding[unlabelled].any()


def test_validation_people_are_labelled_and_never_learned_from():
    training = cohort("level", 50)
    person = training.histories.person
    splits = validation_splits(training, Schedule(), 0)
    for learning, held in splits:
        assert not set(person[learning.points]) & set(person[held.points])
    held = np.sort(np.concatenate([held.points for _, held in splits]))
    assert_array_equal(held, training.labelled().points)


def test_an_epoch_is_capped_and_the_best_one_is_kept():
    network, batches, weights = torch.nn.Linear(1, 1), [], []
    points = cohort("level", 20).labelled()
    right = iter([0.6, 0.8, 0.7, 0.75, 0.9])

    def loss(batch):
        batches.append(len(batch))
        return network.weight.sum()

    def validate():
        weights.append(network.weight.item())
        return Validation(points, np.full((len(points.labels), 2), next(right)))

    options = {"rate": 0.1, "weight_decay": 0, "cycles": True}
    schedule = Schedule(steps_per_epoch=3)
    epochs = descend(network, loss, 10**6, schedule, random=np.random.default_rng(0), **options)
    assert stop_early(network, epochs, validate, patience=2)[0] == 2
    assert batches == [schedule.batch_size] * 3 * 4
    assert network.weight.item() == weights[1] != weights[-1]


def test_one_grid_gives_both_votes_of_its_best():
    training = cohort("level", 150)
    grid = {"rates": (1e-7, 0.01, 0.02, 0.03), "top": 3, "shuffle_rows": 1}
    trained = cnn.fit(training, cnn.Settings(members=1, epochs=3, calibrate=False, **grid), 0)
    assert {trial.cell.rate for trial in trained.best} == {0.01, 0.02, 0.03}
    order = list(trained.encoder.measures)
    assert order != sorted(order) == list(training.histories.measures)

    histories = training.histories
    each = np.array([predict(replace(trained, best=[trial]), histories) for trial in trained.best])
    assert_allclose(predict(trained, histories), each.mean(axis=0), atol=1e-6)
    assert_allclose(predict(trained.voting("hard"), histories), (each > 0.5).mean(axis=0))


@pytest.mark.parametrize("columns", [1, 2, 3, 4, 11])
@pytest.mark.parametrize(("kernel", "stride"), [(1, 1), (1, 2), (3, 1), (3, 2)])
def test_a_convolution_along_columns_is_torchs(columns, kernel, stride):
    image, weight = torch.randn(6, 5, columns), torch.randn(7, 5, kernel)
    ours = ColumnConvolution(5, 7, kernel, stride, columns)
    starts = range(-(kernel // 2), columns - kernel // 2, stride)
    used = [tap for tap in range(kernel) if any(0 <= at + tap < columns for at in starts)]
    ours.weight.data = weight[:, :, used].flatten(1)
    expected = torch.nn.functional.conv1d(image, weight, stride=stride, padding=kernel // 2)
    torch.testing.assert_close(ours(image.permute(1, 2, 0)[None])[0].permute(2, 0, 1), expected)


@pytest.mark.parametrize("steps", [1, 3, 10, 47])
def test_the_optimiser_takes_torchs_steps(steps):
    ours, theirs, inputs = torch.nn.Linear(4, 3), torch.nn.Linear(4, 3), torch.randn(9, 4)
    theirs.load_state_dict(ours.state_dict())
    groups = [{"params": [theirs.weight], "weight_decay": 0.5}, {"params": [theirs.bias]}]
    optimiser, reference = AdamW(ours, 0.5), torch.optim.AdamW(groups, weight_decay=0)
    cycle = torch.optim.lr_scheduler.OneCycleLR(reference, 0.1, steps)
    for rate, momentum in one_cycle(0.1, steps):
        optimiser.step(ours(inputs).square().mean(), rate, momentum)
        reference.zero_grad()
        theirs(inputs).square().mean().backward()
        reference.step()
        cycle.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-4, rtol=0)
