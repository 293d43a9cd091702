"""What prediction needs of an ensemble of boosted trees, as estimators stored it in their checkpoints."""

from tfio.proto.schema import Schema, oneof, repeated

_schema = Schema(__name__)
_schema.message("LeafVector", value=repeated(1, "float"))
_schema.message("Leaf", vector=(1, "LeafVector"), scalar=(3, "float"))
_schema.message(
    "Split",  # the fields that a split by bucket and a split by category share
    feature_id=(1, "int32"),
    value=(2, "int32"),
    left_id=(3, "int32"),
    right_id=(4, "int32"),
    dimension_id=(5, "int32"),
)
_schema.message("TreeNode", **oneof("kind", leaf=(1, "Leaf"), at_most=(2, "Split"), equal_to=(3, "Split")))
_schema.message("Tree", nodes=repeated(1, "TreeNode"))
_schema.message("TreeEnsemble", trees=repeated(1, "Tree"), tree_weights=repeated(2, "float"))

TreeEnsemble = _schema.build()["TreeEnsemble"]
