"""What the launchers share. Nothing here imports TensorFlow."""
