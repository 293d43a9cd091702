"""The writing system of a character, from RE2's tables of Unicode."""

import numpy as np

from tfio.runtime.core import Array, op
from tfio.runtime.ops.strings.common import per_element
from tfio.runtime.ops.strings.regex import compile_pattern

_INVALID = -1
_UNKNOWN = 103

# In the order of ICU's codes, which TensorFlow gives. No character has a code that is marked "-".
_SCRIPTS = """
Common Inherited Arabic Armenian Bengali Bopomofo Cherokee Coptic Cyrillic Deseret Devanagari Ethiopic Georgian Gothic
Greek Gujarati Gurmukhi Han Hangul Hebrew Hiragana Kannada Katakana Khmer Lao Latin Malayalam Mongolian Myanmar Ogham
Old_Italic Oriya Runic Sinhala Syriac Tamil Telugu Thaana Thai Tibetan Canadian_Aboriginal Yi Tagalog Hanunoo Buhid
Tagbanwa Braille Cypriot Limbu Linear_B Osmanya Shavian Tai_Le Ugaritic - Buginese Glagolitic Kharoshthi Syloti_Nagri
New_Tai_Lue Tifinagh Old_Persian Balinese Batak - Brahmi Cham - - - - Egyptian_Hieroglyphs - - - Pahawh_Hmong
Old_Hungarian - Javanese Kayah_Li - - Lepcha Linear_A Mandaic - Meroitic_Hieroglyphs Nko Old_Turkic Old_Permic Phags_Pa
Phoenician Miao - - - - - - Vai - Cuneiform - - Carian - Tai_Tham Lycian Lydian Ol_Chiki Rejang Saurashtra SignWriting
Sundanese - Meetei_Mayek Imperial_Aramaic Avestan Chakma - Kaithi Manichaean Inscriptional_Pahlavi Psalter_Pahlavi -
Inscriptional_Parthian Samaritan Tai_Viet - - Bamum Lisu - Old_South_Arabian Bassa_Vah Duployan Elbasan Grantha - -
Mende_Kikakui Meroitic_Cursive Old_North_Arabian Nabataean Palmyrene Khudawadi Warang_Citi - - Mro Nushu Sharada
Sora_Sompeng Takri Tangut - Anatolian_Hieroglyphs Khojki Tirhuta Caucasian_Albanian Mahajani Ahom Hatran Modi Multani
Pau_Cin_Hau Siddham Adlam Bhaiksuki Marchen Newa Osage - - - Masaram_Gondi Soyombo Zanabazar_Square Dogra Gunjala_Gondi
Makasar Medefaidrin Hanifi_Rohingya Sogdian Old_Sogdian Elymaic Nyiakeng_Puachue_Hmong Nandinagari Wancho Chorasmian
Dives_Akuru Khitan_Small_Script Yezidi Cypro_Minoan Old_Uyghur Tangsa Toto Vithkuqi Kawi Nag_Mundari
"""


@per_element
@op("input: int32 -> output: int32")
def UnicodeScript(input: Array) -> Array:
    """ICU's code for the script of each code point, such as 25 for Latin; -1 for what is not a code point."""
    distinct, places = np.unique(input, return_inverse=True)
    scripts = np.where((distinct >= 0) & (distinct <= 0x10FFFF), _UNKNOWN, _INVALID)
    left = "".join(map(chr, distinct[scripts == _UNKNOWN].tolist())).encode(errors="ignore")
    for code, name in enumerate(_SCRIPTS.split()):
        if left and name != "-":
            pattern = compile_pattern(rb"\p{%s}+" % name.encode())
            found = [*map(ord, b"".join(pattern.findall(left)).decode())]
            scripts[np.searchsorted(distinct, found)] = code
            left = pattern.sub(b"", left)
    return scripts[places].reshape(input.shape)
