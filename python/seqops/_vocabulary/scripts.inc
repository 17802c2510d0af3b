// The scripts that put no spaces between words, as ranges of code points.
// scripts.py reads this file, and tf_ops/ops/text/common/scripts.h includes it.

// Chinese and Japanese characters, kana included.
SEQOPS_RANGE(kIdeographs, 0x3005, 0x3007)
SEQOPS_RANGE(kIdeographs, 0x3041, 0x30ff)
SEQOPS_RANGE(kIdeographs, 0x3400, 0x9fff)
SEQOPS_RANGE(kIdeographs, 0xf900, 0xfaff)
SEQOPS_RANGE(kIdeographs, 0xff66, 0xff9f)
SEQOPS_RANGE(kIdeographs, 0x20000, 0x3fffd)

// Their punctuation, and the wide forms of ASCII.
SEQOPS_RANGE(kWideForms, 0x3001, 0x303f)
SEQOPS_RANGE(kWideForms, 0xff01, 0xff65)

// Thai, Lao, Tibetan and Burmese, and then Khmer.
SEQOPS_RANGE(kUnspacedLetters, 0xe00, 0x109f)
SEQOPS_RANGE(kUnspacedLetters, 0x1780, 0x17ff)
