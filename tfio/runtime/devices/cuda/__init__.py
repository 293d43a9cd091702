"""NVIDIA GPUs, through CuPy, cuBLASLt and cuDNN. Importing this package loads none of them."""
