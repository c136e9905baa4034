title: "F: Seo and Wang, the semi-supervised imaging-genetic autoencoder"
departures:
  - The inputs are every measure and SNP that the files hold; the paper uses its own selection.
  - The paper prints a figure only for its own model, at a training fraction taken here to be 0.8.
tasks:
  next_diagnosis: {kind: next_diagnosis, use_diagnosis: false}
needs_genotypes: true
rows:
  - label: autoencoder
    model: {family: autoencoder}
    sees_test_people: true
    published: {next_diagnosis: {accuracy: 0.75}}
  - label: autoencoder without SNPs
    model: {family: autoencoder, snps: false}
    sees_test_people: true
  - label: LSTM without decoders
    model: {family: autoencoder, decoders: false}
  - label: random forest
    model: {family: snapshot, learner: forest}
  - label: ridge
    model: {family: snapshot, learner: ridge}
  - label: dense network
    model: {family: snapshot, learner: network}
full:
  training_fractions: [0.2, 0.4, 0.6, 0.8]
  runs: 5
reduced:
  training_fractions: [0.4, 0.8]
  people: 500
  models:
    autoencoder: {members: 1}
