"""Runs ONNX files in a worker process, and prepares their inputs."""
