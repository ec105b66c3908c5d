"""The trained networks: ONNX models run on arrays. Nothing here needs PyTorch."""
