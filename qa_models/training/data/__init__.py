"""From labelled files to batches: sources, shards, corpus, rows, plan and `tf.data`, in turn."""
