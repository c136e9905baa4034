# Where the people come from: `sources` under data/01_raw (see docs/your-data.md) or, with none, the
# simulator. Measures of your own go under `derived`: {share: hippocampus / icv}.
cohort:
  sources: []
  simulator: {people: 1600, seed: 0}

# What to predict. A task's name is also its registered model's. For the diagnosis a year ahead, add
#   next_diagnosis: {kind: next_diagnosis}
tasks:
  normal_to_mci: {from_stage: CN, to_stage: MCI, horizon_years: 3}
  mci_to_dementia: {from_stage: MCI, to_stage: Dementia, horizon_years: 3}

# People are split by a hash of their id. The test people are scored once and decide nothing.
split:
  test_fraction: 0.2
  folds: 5
  repeats: 1
  seed: 0

# The leaderboard, one line a model. docs/models.md lists each family's settings, and
# docs/extending.md shows how to add a scikit-learn classifier or a family of your own.
models:
  last_visit: {family: last_visit}
  ensemble: {family: ensemble, engine: numba, degree: 1}
  hazards: {family: hazards}
  paper_a: {family: published, paper: A}
  paper_b: {family: published, paper: B}
  cnn: {family: cnn}
  autoencoder: {family: autoencoder}

# The lowest cross-validated Brier score wins. A model that contains training rows wins only if allowed.
selection:
  allow_training_rows: false
