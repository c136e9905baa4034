# Every path lives here: dvc.yaml reads its dependencies and outputs from this file.
_candidates: data/06_models/candidates
_environments: data/06_models/environments

fingerprints:
  type: trajecta.pipelines.datasets.FilesDataset
  filepath: data/02_fingerprints

raw_files:
  type: trajecta.pipelines.datasets.FolderDataset
  filepath: data/01_raw

cohort:
  type: trajecta.pipelines.datasets.CohortDataset
  filepath: data/03_primary/cohort

folds:
  type: trajecta.pipelines.datasets.FoldsDataset
  filepath: data/05_model_input/folds

"candidates_{model}":
  type: trajecta.pipelines.datasets.CandidatesDataset
  filepath: ${_candidates}/{model}
  environment: ${_environments}/train_{model}.json

leaderboards:
  type: trajecta.pipelines.datasets.LeaderboardsDataset
  filepath: data/07_model_output

metrics:
  type: json.JSONDataset
  filepath: data/08_reporting/metrics.json

report:
  type: trajecta.pipelines.datasets.BytesDataset
  filepath: data/08_reporting/report.html

evidence:
  type: json.JSONDataset
  filepath: data/08_reporting/evidence.json

plots:
  type: trajecta.pipelines.datasets.FilesDataset
  filepath: data/08_reporting/plots

model_cards:
  type: trajecta.pipelines.datasets.FilesDataset
  filepath: data/08_reporting/model_cards

memory_bundle:
  type: trajecta.pipelines.datasets.BundleDataset
  filepath: data/06_models/tournament_memory
  environment: ${_environments}/memory.json

memory_metrics:
  type: json.JSONDataset
  filepath: data/08_reporting/memory.json

memory_plot:
  type: trajecta.pipelines.datasets.BytesDataset
  filepath: data/08_reporting/memory.png

equivalence_bundle:
  type: trajecta.pipelines.datasets.BundleDataset
  filepath: data/06_models/equivalence_agents
  environment: ${_environments}/equivalence.json

equivalence_metrics:
  type: json.JSONDataset
  filepath: data/08_reporting/equivalence.json

equivalence_plot:
  type: trajecta.pipelines.datasets.BytesDataset
  filepath: data/08_reporting/equivalence.png

registrations:
  type: json.JSONDataset
  filepath: data/08_reporting/registrations.json
