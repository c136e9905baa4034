title: "A: Mofrad, Lundervold and Lundervold 2021, Computerized Medical Imaging and Graphics"
departures:
  - Test people's features come from a mixed model of the training people; the paper pools both.
  - The test set is a fifth of the same cohort; the paper's includes AIBL.
  - The grid search uses 15 folds and AUC; the paper leaves one out and uses accuracy and recall.
  - Volumes are the file's; the paper reprocessed every scan with FreeSurfer 6.
tasks:
  normal_to_mci: {from_stage: CN, to_stage: MCI, design: retrospective}
  mci_to_dementia: {from_stage: MCI, to_stage: Dementia, design: retrospective}
min_visits: 2
rows:
  - label: ventricles, linear
    measures: [ventricles]
    model: {family: published, paper: A, degree: {ventricles: 1}}
    published:
      normal_to_mci: {cv_accuracy: 0.69, accuracy: 0.69}
      mci_to_dementia: {cv_accuracy: 0.77, accuracy: 0.74}
  - label: ventricles, quadratic
    measures: [ventricles]
    model: {family: published, paper: A, degree: {ventricles: 2}}
    published:
      normal_to_mci: {cv_accuracy: 0.69, accuracy: 0.69}
      mci_to_dementia: {cv_accuracy: 0.77, accuracy: 0.73}
  - label: hippocampi, linear
    measures: [hippocampus]
    model: {family: published, paper: A, degree: {hippocampus: 1}}
    published:
      normal_to_mci: {cv_accuracy: 0.73, accuracy: 0.67}
      mci_to_dementia: {cv_accuracy: 0.79, accuracy: 0.74}
  - label: hippocampi, quadratic
    measures: [hippocampus]
    model: {family: published, paper: A, degree: {hippocampus: 2}}
    published:
      normal_to_mci: {cv_accuracy: 0.71, accuracy: 0.71}
      mci_to_dementia: {cv_accuracy: 0.78, accuracy: 0.77}
  - label: both, linear
    measures: [ventricles, hippocampus]
    model: {family: published, paper: A, degree: {ventricles: 1, hippocampus: 1}}
    published:
      normal_to_mci: {cv_accuracy: 0.70, accuracy: 0.73}
      mci_to_dementia: {cv_accuracy: 0.79, accuracy: 0.75}
  - label: both, quadratic
    measures: [ventricles, hippocampus]
    model: {family: published, paper: A, degree: {ventricles: 2, hippocampus: 2}}
    published:
      normal_to_mci: {cv_accuracy: 0.70, accuracy: 0.65}
      mci_to_dementia: {cv_accuracy: 0.79, accuracy: 0.78}
  - label: quadratic ventricles, linear hippocampi
    measures: [ventricles, hippocampus]
    model: {family: published, paper: A, degree: {ventricles: 2, hippocampus: 1}}
    published:
      normal_to_mci: {cv_accuracy: 0.71, accuracy: 0.65}
      mci_to_dementia: {cv_accuracy: 0.78, accuracy: 0.76}
  - label: linear ventricles, quadratic hippocampi
    measures: [ventricles, hippocampus]
    model: {family: published, paper: A, degree: {ventricles: 1, hippocampus: 2}}
    published:
      normal_to_mci: {cv_accuracy: 0.72, accuracy: 0.73}
      mci_to_dementia: {cv_accuracy: 0.79, accuracy: 0.74}
full:
  folds: 15
  models: {published: {grid_folds: 15}}
reduced: {folds: 3}
