"""Networks for answering on a CPU with LiteRT. Nothing here imports TensorFlow or Keras.

A network is built in memory from a model directory's weights each time it is loaded, so no
converted file is stored that could disagree with them.
"""
