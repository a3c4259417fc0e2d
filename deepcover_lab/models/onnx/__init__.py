"""ONNX models: ONNX Runtime confirms, and the NumPy network searches."""
