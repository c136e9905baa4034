# One stage for each Kedro pipeline. In a workspace, src/trajecta links to the installed package.
vars:
  - conf/base/catalog.yml
  - conf/base/parameters.yml:models
  - code: src/trajecta

stages:
  cohort:
    cmd: kedro run --pipelines cohort
    deps:
      - ${raw_files.filepath}
      - conf/base/withdrawals.txt
      - ${code}/pipelines/cohort
      - ${code}/registry/withdrawals.py
      - ${code}/cohort
      - ${code}/reading
    params:
      - conf/base/parameters.yml: [cohort]
    outs:
      - ${cohort.filepath}

  train:
    foreach: ${models}
    do:
      cmd: kedro run --pipelines train_${key}
      deps:
        - ${cohort.filepath}
        - ${code}/pipelines/train
        - ${code}/models/${item.family}.py
        - ${code}/models/calibration.py
        - ${code}/models/contract.py
        - ${code}/models/graphs.py
        - ${code}/models/members.py
        - ${code}/training/recipes.py
        - ${code}/models/trajectories.py
        - ${code}/models/deep
        - ${code}/features
        - ${code}/cohort/censoring.py
        - ${code}/cohort/genotypes.py
        - ${code}/cohort/histories.py
        - ${code}/cohort/matching.py
        - ${code}/cohort/measures.py
        - ${code}/cohort/points.py
        - ${code}/cohort/splits.py
        - ${code}/cohort/table.py
        - ${code}/cohort/tasks.py
        - ${code}/inference/explanation.py
        - ${code}/training/export.py
        - ${code}/training/overlap.py
        - ${code}/inference/risk.py
        - ${code}/bundle/store.py
        - ${code}/training/cross_validation.py
        - ${code}/training/study.py
      params:
        - conf/base/parameters.yml: [tasks, split, "models.${key}"]
      outs:
        - ${_candidates}/${key}

  evaluate:
    cmd: kedro run --pipelines evaluate
    deps:
      - ${cohort.filepath}
      - ${_candidates}
      - ${code}/pipelines/evaluate
      - ${code}/cohort
      - ${code}/features
      - ${code}/models
      - ${code}/training/recipes.py
      - ${code}/inference/explanation.py
      - ${code}/training/export.py
      - ${code}/training/overlap.py
      - ${code}/inference/risk.py
      - ${code}/bundle/store.py
      - ${code}/training/cross_validation.py
      - ${code}/training/leaderboard.py
      - ${code}/metrics/scores.py
      - ${code}/training/study.py
    params:
      - conf/base/parameters.yml: [tasks, split, models, selection]
    outs:
      - ${leaderboards.filepath}
    metrics:
      - ${metrics.filepath}

  report:
    cmd: kedro run --pipelines report
    deps:
      - ${cohort.filepath}
      - ${leaderboards.filepath}
      - ${code}/pipelines/report
      - ${code}/cohort
      - ${code}/features
      - ${code}/models
      - ${code}/report
      - ${code}/metrics
      - ${code}/training
      - ${code}/inference/explanation.py
      - ${code}/training/export.py
      - ${code}/training/overlap.py
      - ${code}/inference/risk.py
      - ${code}/bundle/store.py
    params:
      - conf/base/parameters.yml: [tasks, split]
      - conf/base/parameters_report.yml: [report]
    outs:
      - ${report.filepath}
      - ${model_cards.filepath}
    metrics:
      - ${evidence.filepath}
    plots:
      - ${plots.filepath}

  memory:
    cmd: kedro run --pipelines memory
    deps:
      - ${code}/pipelines/memory
      - ${code}/memory/tournament
      - ${code}/bundle/store.py
    params:
      - conf/base/parameters_memory.yml: [memory]
    outs:
      - ${memory_bundle.filepath}
    metrics:
      - ${memory_metrics.filepath}
    plots:
      - ${memory_plot.filepath}

  equivalence:
    cmd: kedro run --pipelines equivalence
    deps:
      - ${code}/pipelines/equivalence
      - ${code}/memory/equivalence
      - ${code}/bundle/store.py
    params:
      - conf/base/parameters_equivalence.yml: [equivalence]
    outs:
      - ${equivalence_bundle.filepath}
    metrics:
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
      - ${code}/pipelines/register
    outs:
      - ${registrations.filepath}
