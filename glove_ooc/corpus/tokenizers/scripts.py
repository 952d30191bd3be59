"""The letters of scripts that put no spaces between words, as the insides of a regular expression's `[]`."""

# Chinese and Japanese: marks of repetition, kana and ideographs. A word has a few of these.
HAN_AND_KANA = (
    "\u3005-\u3007\u3041-\u3096\u3099\u309a\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af"
)
# Thai, Lao, Burmese and Khmer, which have alphabets.
SOUTHEAST_ASIAN = "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3"
UNSPACED = HAN_AND_KANA + SOUTHEAST_ASIAN
