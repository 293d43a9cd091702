import io
import wave

import numpy as np

from tests.runtime.ops.cases.convolution import single
from tests.runtime.ops.table import case, program, refusal, strings

PIXELS = np.random.default_rng(0).integers(0, 256, (9, 13, 3), np.uint8)
SOUND = single(700, 2) / 2


def wav(width=2):
    contents = io.BytesIO()
    with wave.open(contents, "wb") as file:
        file.setparams((2, width, 8000, 0, "NONE", ""))
        file.writeframes(bytes(range(0, 240, 5)))
    return contents.getvalue()


def decoding(name, format, *inputs, **attrs):
    def function(ops):
        from PIL import Image

        file = io.BytesIO()
        Image.fromarray(PIXELS).save(file, format)
        return getattr(ops, name)(file.getvalue(), *inputs, **attrs)

    function.__name__ = name
    return program()(function)


@program(PIXELS)
def jpeg_of_variable_quality(ops, pixels):
    return ops.DecodeJpeg(ops.EncodeJpegVariableQuality(pixels, 40))


@program(PIXELS)
def png_round_trip(ops, pixels):
    return ops.DecodePng(ops.EncodePng(pixels))


@program(SOUND)
def cepstrum(ops, sound):
    spectrogram = ops.AudioSpectrogram(sound, window_size=480, stride=160, magnitude_squared=True)
    narrow = {"lower_frequency_limit": 300.0, "upper_frequency_limit": 8000.0, "filterbank_channel_count": 20}
    return ops.Mfcc(spectrogram, 16000), ops.Mfcc(spectrogram, 16000, dct_coefficient_count=20, **narrow)


SIGNALS = [
    case("AudioSpectrogram", SOUND, window_size=100, stride=37),
    case("AudioSpectrogram", SOUND, window_size=64, stride=200, magnitude_squared=True),
    case("AudioSpectrogram", SOUND[:10], window_size=64, stride=16),
    cepstrum,
    case("Mfcc", np.zeros((1, 2, 33), "float32"), 8000),
    case("Mfcc", abs(single(1, 2, 33)), 8000),
    case("EncodeWav", SOUND, 16000),
]

CASES = [
    decoding("DecodeJpeg", "JPEG"),
    decoding("DecodeJpeg", "PNG", channels=1),
    decoding("DecodeAndCropJpeg", "JPEG", [2, 0, 5, 13]),
    decoding("ExtractJpegShape", "JPEG"),
    decoding("DecodePng", "PNG", channels=4, dtype="uint16"),
    decoding("DecodeBmp", "BMP"),
    decoding("DecodeGif", "GIF"),
    decoding("DecodeWebP", "WEBP"),
    *[
        decoding("DecodeImage", format, dtype=dtype, expand_animations=False)
        for format in ("JPEG", "PNG", "GIF", "BMP")
        for dtype in ("uint8", "uint16", "float32")
    ],
    refusal("DecodeJpeg", strings(b"")),
    refusal("DecodeImage", strings(b"\x89PNG\r\n\x1a\n and then nonsense")),
    case("EncodeJpeg", PIXELS),
    case("EncodeJpeg", PIXELS[..., :1], quality=30, optimize_size=True),
    case("EncodeJpeg", PIXELS, progressive=True, chroma_downsampling=False, x_density=72, xmp_metadata="<x/>"),
    refusal("EncodeJpeg", PIXELS, format="grayscale"),
    jpeg_of_variable_quality,
    png_round_trip,
    case("DecodeWav", strings(wav())),
    case("DecodeWav", strings(wav()), desired_channels=3, desired_samples=20),
    case("DecodeWav", strings(wav()), desired_channels=1, desired_samples=5),
    refusal("DecodeWav", strings(wav(width=1))),
    refusal("DecodeWav", strings(wav()[:-6])),
    refusal("DecodeWav", strings(b"RIFF")),
    *[each.without("gradient", because="TensorFlow has none") for each in SIGNALS],
    refusal("AudioSpectrogram", SOUND, window_size=1, stride=1),
]
