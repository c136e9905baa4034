# The tournament memory, filled with random sequences. See docs/tournament-memory.md.
memory:
  clusters: 20
  alphabet: 256
  degree: 12
  length: 100
  stored: 10000 # in the memory that is registered
  curve: [6000, 7000, 8000, 9000, 11000, 12000] # further sizes to plot
  methods: [search, winner, cache, explore]
  trials: 100
  seed: 0
