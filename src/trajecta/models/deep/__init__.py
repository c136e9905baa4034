"""The networks behind the `cnn` and `autoencoder` families, and how they are trained."""
