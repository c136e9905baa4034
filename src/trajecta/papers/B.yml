title: "B: Mofrad, Lundervold, Vik and Lundervold 2021, Scientific Reports"
departures:
  - Regions are left and right summed, and the entorhinal measure is a volume, as in ADNIMERGE; the
    paper keeps the sides apart and uses entorhinal thickness.
  - The features are paper A's, which add the random intercept, the last deviation and mean age.
  - The grid search uses 15 folds and AUC; the paper leaves one out.
tasks:
  normal_to_mci: {from_stage: CN, to_stage: MCI, design: retrospective}
  mci_to_dementia: {from_stage: MCI, to_stage: Dementia, design: retrospective}
min_visits: 2
rows:
  - label: cognition
    measures: [adas13, ravlt_immediate, ravlt_perc_forgetting]
    model: {family: published, paper: B}
    published:
      normal_to_mci: {cv_accuracy: 0.56, accuracy: 0.62, precision: 0.62, recall: 0.58, f1: 0.60}
      mci_to_dementia: {cv_accuracy: 0.76, accuracy: 0.77, precision: 0.77, recall: 0.77, f1: 0.77}
  - label: cognition and MRI
    measures: [adas13, ravlt_immediate, ravlt_perc_forgetting, hippocampus, ventricles, entorhinal]
    model: {family: published, paper: B, degree: {ventricles: 2}}
    published:
      normal_to_mci: {cv_accuracy: 0.61, accuracy: 0.77, precision: 0.77, recall: 0.77, f1: 0.77}
      mci_to_dementia: {cv_accuracy: 0.77, accuracy: 0.77, precision: 0.76, recall: 0.80, f1: 0.78}
full:
  folds: 15
  models: {published: {grid_folds: 15}}
reduced: {folds: 3}
