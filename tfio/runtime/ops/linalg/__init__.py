"""Linear algebra beyond the matrix product. Leading axes are a batch of matrices."""
