# Simulated participants in a stimulus-equivalence experiment. See docs/equivalence.md.
equivalence:
  protocol: spencer_chase # a built-in name, or a protocol written out here
  agents: 1000
  seed: 0
  gamma: 0.001 # forgetting on each trial
  k: 1.0 # the reverse link's share of a reward
  beta_h: 0.1 # sharpness of choice in training
  beta_t: 4.0 # sharpness of choice in the test
  alpha: 0.05 # how far enhancement diffuses
  method: directed
