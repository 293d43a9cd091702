import numpy as np

from tests.runtime.ops.table import case, refusal

rng = np.random.default_rng(0)
BOXES = rng.uniform(-0.1, 1.1, (40, 4)).astype("float32")  # corners in any order
BOXES[5], BOXES[6, 2] = BOXES[4], BOXES[6, 0]  # a twin, and a box with no area
SCORES = rng.uniform(-0.2, 1, 40).round(1).astype("float32")  # with ties
HALF_COVERED = np.float32([[0, 0, 1, 1], [0, 0, 1, 0.5]])
BATCH_BOXES = np.sort(rng.uniform(-0.1, 1.1, (2, 20, 3, 2, 2)), 3).reshape(2, 20, 3, 4).astype("float32")
BATCH_SCORES = rng.uniform(0, 1, (2, 20, 3)).astype("float32")

CHOICES = [
    case("NonMaxSuppression", BOXES, SCORES, 100, iou_threshold=0.3),
    case("NonMaxSuppressionV2", BOXES, SCORES, 5, 0.3),
    case("NonMaxSuppressionV2", BOXES, SCORES, 100, 0.0),
    case("NonMaxSuppressionV2", HALF_COVERED, SCORES[:2], 5, 0.5),
    case("NonMaxSuppressionV2", BOXES[:0], SCORES[:0], 5, 0.5),
    case("NonMaxSuppressionV3", BOXES, SCORES, 100, 0.3, 0.5),
    case("NonMaxSuppressionV4", BOXES, SCORES, 30, 0.3, 0.2, pad_to_max_output_size=True),
    case("NonMaxSuppressionV5", BOXES, SCORES, 30, 0.3, 0.2, 0.0),
    case("NonMaxSuppressionV5", BOXES, SCORES, 30, 0.3, 0.2, 0.25, pad_to_max_output_size=True),
    case("NonMaxSuppressionWithOverlaps", rng.uniform(0, 1, (40, 40)).astype("float32"), SCORES, 30, 0.8, 0.1),
    case("CombinedNonMaxSuppression", BATCH_BOXES, BATCH_SCORES, 4, 10, 0.3, 0.2),
    case("CombinedNonMaxSuppression", BATCH_BOXES[:, :, :1], BATCH_SCORES, 9, 30, 0.3, 0.7, clip_boxes=False),
    case("CombinedNonMaxSuppression", BATCH_BOXES, BATCH_SCORES, 2, 10, 0.3, 2.0, pad_per_class=True),
]

CASES = [
    *[each.without("gradient", "vectorized", because="it chooses a varying number of boxes") for each in CHOICES],
    refusal("NonMaxSuppressionV2", BOXES, SCORES, 5, 1.5),
    refusal("NonMaxSuppressionV2", BOXES, SCORES[1:], 5, 0.5),
    refusal("NonMaxSuppressionV5", BOXES, SCORES, 30, 0.3, 0.2, -1.0),
    refusal("CombinedNonMaxSuppression", BATCH_BOXES[:, :, :2], BATCH_SCORES, 4, 10, 0.3, 0.2),
]

CANVAS = rng.uniform(0, 1, (2, 12, 15, 3)).astype("float32")
OUTLINES = np.concatenate([BOXES.reshape(2, 20, 4) * 1.4 - 0.2, BATCH_BOXES[:, :, 0]], 1)
CASES += [
    each.without("gradient", because="TensorFlow treats the drawing as a constant")
    for each in (
        case("DrawBoundingBoxes", CANVAS, OUTLINES),
        case("DrawBoundingBoxes", CANVAS[..., :1], OUTLINES[:, -2:]),
        case("DrawBoundingBoxesV2", CANVAS, OUTLINES, BOXES[:3]),
    )
]
