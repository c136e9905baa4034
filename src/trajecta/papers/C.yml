title: "C: Mofrad, Bartsch and Lundervold 2021, trajectory images"
departures:
  - The groups are matched in size, age and sex; the paper evens them out with noisy copies.
  - The best networks are trained once, and the regions shuffled once; the paper averages 20
    trainings and 10 orders.
  - The noise is the mixed model's residual SD unless the file has repeat scans within a month.
tasks:
  mci_to_dementia: {from_stage: MCI, to_stage: Dementia, design: retrospective}
min_visits: 3
rows:
  - label: soft vote
    measures: imaging
    model: {family: cnn}
    vote: soft
    published: {mci_to_dementia: {accuracy: 0.763}}
  - label: hard vote
    measures: imaging
    model: {family: cnn}
    vote: hard
    published: {mci_to_dementia: {accuracy: 0.759}}
  - label: soft vote, regions shuffled
    measures: imaging
    model: {family: cnn, shuffle_rows: 0}
    vote: soft
    published: {mci_to_dementia: {accuracy: 0.755}}
full: {}
reduced:
  models:
    cnn: {depths: [18, 34], dropouts: [0.1, 0.5], top: 3, members: 1}
