"""The friendly functions, with TensorFlow's names and arguments. Public modules such as `rt.math` gather them."""
