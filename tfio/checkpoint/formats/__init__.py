"""One module for each format, which defines `FORMAT`, a `registry.Format`."""

# In the order that they are asked to recognise a file: those with a firm signature come first.
BUILT_IN = {
    "tf-v2": "tfio.checkpoint.formats.v2",
    "tf-v1": "tfio.checkpoint.formats.v1",
}
