"""Image files of every layout decode to TensorFlow's pixels, bit for bit."""

import contextlib
import io
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfio import runtime as rt
from tfio.errors import InvalidArgumentError, OpError, UnimplementedError

Image = pytest.importorskip("PIL.Image")


def picture(height=37, width=50, channels=4, dtype=np.uint8, seed=0):
    return np.random.default_rng(seed).integers(0, np.iinfo(dtype).max, (height, width, channels), dtype, endpoint=True)


def saved(format, mode="RGB", size=(37, 50), **options):
    file = io.BytesIO()
    image = Image.fromarray(picture(*size))
    (image if "A" in mode else image.convert("RGB")).convert(mode).save(file, format, **options)
    return file.getvalue()


def assert_decodes_alike(tf, op, contents, **attrs):
    expected = getattr(tf.raw_ops, op)(contents=contents, **attrs).numpy()
    np.testing.assert_array_equal(rt.get_op(op)(contents, **attrs).numpy(), expected, str(attrs), strict=True)


@pytest.mark.parametrize("size", [(37, 50), (16, 32), (33, 17), (3, 4), (1, 9)])
@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
def test_jpeg(tf, size, subsampling):
    methods = [{}, {"fancy_upscaling": False}, {"dct_method": "INTEGER_ACCURATE"}]
    for progressive, ratio, channels, method in itertools.product([False, True], [1, 2, 4, 8], [0, 1], methods):
        contents = saved("JPEG", size=size, subsampling=subsampling, progressive=progressive)
        assert_decodes_alike(tf, "DecodeJpeg", contents, ratio=ratio, channels=channels, **method)


@pytest.mark.parametrize(("mode", "options"), [("L", {}), ("CMYK", {}), ("RGB", {"keep_rgb": True})])
@pytest.mark.parametrize("channels", [0, 3])
def test_jpeg_in_other_colour_spaces(tf, mode, options, channels):
    assert_decodes_alike(tf, "DecodeJpeg", saved("JPEG", mode, **options), channels=channels)


def test_truncated_jpeg_is_recovered_only_on_request(tf):
    contents = saved("JPEG")[:-300]
    with pytest.raises(InvalidArgumentError, match="JPEG data is damaged or cut short"):
        rt.raw_ops.DecodeJpeg(contents)
    recovered = rt.raw_ops.DecodeJpeg(contents, try_recover_truncated=True)
    assert recovered.shape == (37, 50, 3)
    np.testing.assert_array_equal(recovered[:15], tf.io.decode_jpeg(contents, try_recover_truncated=True)[:15])


def test_jpeg_options_that_pillow_lacks_are_refused():
    with pytest.raises(UnimplementedError, match="fancy_upscaling"):
        rt.raw_ops.DecodeJpeg(saved("JPEG"), dct_method="INTEGER_ACCURATE", fancy_upscaling=False)


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        *[(mode, {}) for mode in ("L", "LA", "RGB", "RGBA", "P")],
        ("P", {"transparency": 17}),
        ("P", {"bits": 4}),
        ("L", {"transparency": 120}),
        ("RGB", {"transparency": tuple(picture()[0, 0, :3].tolist())}),
    ],
)
def test_png(tf, mode, options):
    for channels, dtype in itertools.product([0, 1, 3, 4], ["uint8", "uint16"]):
        assert_decodes_alike(tf, "DecodePng", saved("PNG", mode, **options), channels=channels, dtype=dtype)


def test_png_of_one_bit(tf):
    for channels in (0, 1, 3, 4):
        assert_decodes_alike(tf, "DecodePng", saved("PNG", "1"), channels=channels)


@pytest.mark.parametrize("stored", [1, 2, 3, 4])
def test_png_of_sixteen_bits(tf, stored):
    pixels = picture(channels=stored, dtype=np.uint16)
    for channels, dtype in itertools.product([0, 1, 3, 4], ["uint8", "uint16"]):
        assert_decodes_alike(tf, "DecodePng", tf.io.encode_png(pixels).numpy(), channels=channels, dtype=dtype)
    ours = np.asarray(rt.raw_ops.EncodePng(pixels)).item()
    np.testing.assert_array_equal(tf.io.decode_png(ours, dtype=tf.uint16), pixels)


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA"])
def test_bmp(tf, mode):
    for channels in (0, 3, 4):
        assert_decodes_alike(tf, "DecodeBmp", saved("BMP", mode), channels=channels)


@pytest.mark.parametrize(("format", "options"), [("GIF", {}), ("GIF", {"transparency": 17}), ("WEBP", {})])
def test_animation(tf, format, options):
    later = picture(channels=3)
    later[5:20, 10:30] = 200
    contents = saved(format, save_all=True, append_images=[Image.fromarray(later)], **options)
    assert_decodes_alike(tf, "DecodeImage", contents)
    with pytest.raises(InvalidArgumentError):
        rt.raw_ops.DecodeJpeg(contents)


def test_header_that_claims_a_huge_image_is_refused():
    contents = bytearray(saved("JPEG"))
    frame = contents.index(b"\xff\xc0")
    contents[frame + 5 : frame + 9] = b"\xf0\x00\xf0\x00"
    with pytest.raises(InvalidArgumentError, match="61440 x 61440 exceeds the limit"):
        rt.raw_ops.DecodeJpeg(bytes(contents))


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 4), st.sampled_from([np.uint8, np.uint16]))
def test_png_round_trip(height, width, channels, dtype):
    pixels = picture(height, width, channels, dtype)
    np.testing.assert_array_equal(rt.raw_ops.DecodePng(rt.raw_ops.EncodePng(pixels), dtype=dtype), pixels, strict=True)


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["JPEG", "PNG", "GIF", "BMP"]), st.data())
def test_damage_gives_pixels_or_a_tfio_error(format, data):
    contents = bytearray(saved(format, size=(6, 5)))
    contents[data.draw(st.integers(0, len(contents) - 1))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(OpError):
        assert rt.raw_ops.DecodeImage(bytes(contents), expand_animations=False).ndim == 3
