"""The parts of TensorFlow's protocol buffers that tfio reads and writes."""
