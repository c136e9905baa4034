# One stage for each Kedro pipeline. `trajecta upgrade` rewrites these, and keeps any you add.
vars:
  - conf/base/catalog.yml
  - conf/base/parameters.yml:models

stages:
  # Writes, for each other stage, a digest of the code that it runs and its libraries' versions.
  fingerprint:
    cmd: kedro run --pipelines fingerprint
    always_changed: true
    outs:
      - ${fingerprints.filepath}

  # Reads the catalog's tables that parameters.cohort names, if there are any.
  snapshot:
    cmd: kedro run --pipelines snapshot
    always_changed: true
    outs:
      - ${snapshots.filepath}

  cohort:
    cmd: kedro run --pipelines cohort
    deps:
      - ${raw_files.filepath}
      - ${snapshots.filepath}
      - conf/base/withdrawals.txt
      - ${fingerprints.filepath}/cohort.json
    params:
      - conf/base/parameters.yml: [cohort]
    outs:
      - ${cohort.filepath}

  outcomes:
    cmd: kedro run --pipelines outcomes
    deps:
      - ${cohort.filepath}
      - ${fingerprints.filepath}/outcomes.json
    params:
      - conf/base/parameters.yml: [tasks, split]
    outs:
      - ${outcomes.filepath}
      - ${split.filepath}
      - ${folds.filepath}
      - ${features.filepath}

  train:
    foreach: ${models}
    do:
      cmd: kedro run --pipelines train_${key}
      deps:
        - ${cohort.filepath}
        - ${folds.filepath}
        - ${fingerprints.filepath}/train_${key}.json
      params:
        - conf/base/parameters.yml: [tasks, split, "models.${key}"]
      outs:
        - ${_candidates}/${key}
        - ${_environments}/train_${key}.json

  forecast:
    cmd: kedro run --pipelines forecast
    deps:
      - ${cohort.filepath}
      - ${fingerprints.filepath}/forecast.json
    params:
      - conf/base/parameters.yml: [split]
    outs:
      - ${forecaster.filepath}
      - ${_environments}/forecast.json

  evaluate:
    cmd: kedro run --pipelines evaluate
    deps:
      - ${cohort.filepath}
      - ${folds.filepath}
      - ${_candidates}
      - ${forecaster.filepath}
      - ${fingerprints.filepath}/evaluate.json
    params:
      - conf/base/parameters.yml: [tasks, split, models, selection]
    outs:
      - ${leaderboards.filepath}
      - ${metrics.filepath}
    metrics:
      - ${scores.filepath}

  report:
    cmd: kedro run --pipelines report
    deps:
      - ${cohort.filepath}
      - ${folds.filepath}
      - ${leaderboards.filepath}
      - ${metrics.filepath}
      - ${fingerprints.filepath}/report.json
    params:
      - conf/base/parameters.yml: [tasks, split]
      - conf/base/parameters_report.yml: [report]
    outs:
      - ${report.filepath}
      - ${model_cards.filepath}
      - ${evidence.filepath}
    plots:
      - ${plots.filepath}

  memory:
    cmd: kedro run --pipelines memory
    deps:
      - ${fingerprints.filepath}/memory.json
    params:
      - conf/base/parameters_memory.yml: [memory]
    outs:
      - ${memory_bundle.filepath}
      - ${_environments}/memory.json
      - ${memory_metrics.filepath}
    plots:
      - ${memory_plot.filepath}

  equivalence:
    cmd: kedro run --pipelines equivalence
    deps:
      - ${fingerprints.filepath}/equivalence.json
    params:
      - conf/base/parameters_equivalence.yml: [equivalence]
    outs:
      - ${equivalence_bundle.filepath}
      - ${_environments}/equivalence.json
      - ${equivalence_metrics.filepath}
    plots:
      - ${equivalence_plot.filepath}

  register:
    cmd: kedro run --pipelines register
    deps:
      - ${leaderboards.filepath}
      - ${metrics.filepath}
      - ${report.filepath}
      - ${evidence.filepath}
      - ${plots.filepath}
      - ${model_cards.filepath}
      - ${memory_bundle.filepath}
      - ${equivalence_bundle.filepath}
      - ${fingerprints.filepath}/register.json
    outs:
      # DVC never restores a persistent output in place of running its stage.
      - ${registrations.filepath}:
          persist: true
