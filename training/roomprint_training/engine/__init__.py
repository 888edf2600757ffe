"""The training loop, optimizers, checkpoints and ONNX export."""
