"""Pretrained encoders: checkpoints in Hugging Face's format, and keras-nlp presets."""
