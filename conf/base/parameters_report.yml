report:
  # Resamples of people behind each 95% interval.
  resamples: 1000
  # No result describes fewer people than this.
  smallest_group: 10
  # The risk from which a conversion is called. null: the risk observed in the training people.
  threshold: null
  # The model that is trained with and without MRI, written like a line under `models`.
  imaging_model: {family: ensemble, trees: 20, kernel_features: 50}
