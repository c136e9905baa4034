"""What an autoencoder's graph offers beyond a risk. The service reads this, so it is torch-free."""

EMBEDDING = "embedding"  # an output, (points, size)
DECODER = "decoder"  # metadata, as JSON: the decoder's file, and the years that it was trained on
