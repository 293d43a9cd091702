"""The float32 kernels. Each module holds kernels, and the functions that add them to a program for given views."""
