"""IR v10 and v11, which open in the `openvino` dialect."""
