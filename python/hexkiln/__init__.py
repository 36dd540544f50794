"""Hexkiln: ONNX models on the Hexagon NPU."""
