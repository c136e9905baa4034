# Every path lives here: dvc.yaml reads its dependencies and outputs from this file.
_candidates: data/06_models/candidates
_environments: data/06_models/environments

fingerprints:
  type: trajecta.pipelines.datasets.FilesDataset
  filepath: data/02_fingerprints

raw_files:
  type: trajecta.pipelines.datasets.FolderDataset
  filepath: data/01_raw
  metadata: {kedro-viz: {layer: raw}}

snapshots:
  type: trajecta.pipelines.datasets.SnapshotsDataset
  filepath: data/01_snapshots
  metadata: {kedro-viz: {layer: raw}}

cohort:
  type: trajecta.pipelines.datasets.CohortDataset
  filepath: data/03_primary/cohort
  metadata: {kedro-viz: {layer: cohort}}

outcomes:
  type: pandas.ParquetDataset
  filepath: data/04_feature/outcomes.parquet
  metadata: {kedro-viz: {layer: outcomes}}

split:
  type: pandas.ParquetDataset
  filepath: data/04_feature/split.parquet
  metadata: {kedro-viz: {layer: outcomes}}

features:
  type: pandas.ParquetDataset
  filepath: data/04_feature/features.parquet
  metadata: {kedro-viz: {layer: features}}

folds:
  type: trajecta.pipelines.datasets.FoldsDataset
  filepath: data/05_model_input/folds
  metadata: {kedro-viz: {layer: features}}

"candidates_{model}":
  type: trajecta.pipelines.datasets.CandidatesDataset
  filepath: ${_candidates}/{model}
  environment: ${_environments}/train_{model}.json
  metadata: {kedro-viz: {layer: models}}

forecaster:
  type: trajecta.pipelines.datasets.BundleDataset
  filepath: data/06_models/forecaster
  environment: ${_environments}/forecast.json
  metadata: {kedro-viz: {layer: models}}

leaderboards:
  type: trajecta.pipelines.datasets.LeaderboardsDataset
  filepath: data/07_model_output
  metadata: {kedro-viz: {layer: selection}}

metrics:
  type: json.JSONDataset
  filepath: data/08_reporting/metrics.json
  metadata: {kedro-viz: {layer: selection}}

scores:
  type: json.JSONDataset
  filepath: data/08_reporting/scores.json
  metadata: {kedro-viz: {layer: reporting}}

report:
  type: trajecta.pipelines.datasets.BytesDataset
  filepath: data/08_reporting/report.html
  metadata: {kedro-viz: {layer: reporting}}

evidence:
  type: json.JSONDataset
  filepath: data/08_reporting/evidence.json
  metadata: {kedro-viz: {layer: reporting}}

plots:
  type: trajecta.pipelines.datasets.FilesDataset
  filepath: data/08_reporting/plots
  metadata: {kedro-viz: {layer: reporting}}

model_cards:
  type: trajecta.pipelines.datasets.FilesDataset
  filepath: data/08_reporting/model_cards
  metadata: {kedro-viz: {layer: reporting}}

memory_bundle:
  type: trajecta.pipelines.datasets.BundleDataset
  filepath: data/06_models/tournament_memory
  environment: ${_environments}/memory.json
  metadata: {kedro-viz: {layer: reporting}}

memory_metrics:
  type: json.JSONDataset
  filepath: data/08_reporting/memory.json
  metadata: {kedro-viz: {layer: reporting}}

memory_plot:
  type: trajecta.pipelines.datasets.BytesDataset
  filepath: data/08_reporting/memory.png
  metadata: {kedro-viz: {layer: reporting}}

equivalence_bundle:
  type: trajecta.pipelines.datasets.BundleDataset
  filepath: data/06_models/equivalence_agents
  environment: ${_environments}/equivalence.json
  metadata: {kedro-viz: {layer: reporting}}

equivalence_metrics:
  type: json.JSONDataset
  filepath: data/08_reporting/equivalence.json
  metadata: {kedro-viz: {layer: reporting}}

equivalence_plot:
  type: trajecta.pipelines.datasets.BytesDataset
  filepath: data/08_reporting/equivalence.png
  metadata: {kedro-viz: {layer: reporting}}

registrations:
  type: json.JSONDataset
  filepath: data/08_reporting/registrations.json
  metadata: {kedro-viz: {layer: registry}}
