// The limits on the ops' arguments and results. Python's are in
// seqops/_native/limits.py, and a test compares the two.

#ifndef TF_OPS_CORE_LIMITS_H_
#define TF_OPS_CORE_LIMITS_H_

#include <cstdint>
#include <limits>
#include <utility>

namespace seqops {

// Frames, classes and beams are numbered in int32.
inline constexpr int64_t kLargestIndex = std::numeric_limits<int32_t>::max();

inline constexpr int64_t kLargestBeamWidth = 1 << 20;

// The magnitude of a text decoder's weights, at which no score can overflow.
inline constexpr double kLargestWeight = 1e30;

// A loss above this counts as infinite, as if the label had no alignment.
inline constexpr double kLargestLoss = 1e8;

// A transducer's log-probability at or below this stands for -inf.
inline constexpr double kImpossibleScore = -1e9;

// A transducer's cell has no gradient if a smaller part of the paths' weight
// goes through it. A row of four million cells then loses under 2e-8 in all.
inline constexpr double kNegligibleOccupancy = 0x1p-48;

// The frames of a transducer's duration.
inline constexpr int64_t kLongestDuration = 255;

// A transducer's sigma, fast_emit and delay_penalty.
inline constexpr double kLargestOption = 100;

// A decoder's tables hold the default bonuses as whole numbers of these.
inline constexpr double kBonusUnit = 1.0 / (1 << 18);

// The characters of a class, a hotword or a word of a lexicon.
inline constexpr int64_t kLongestEntry = 1 << 10;

// The characters of a list of hotwords, counting one more for each.
inline constexpr int64_t kMostHotwordLetters = 1 << 22;

// A wildcard stands for any stretch of frames, so the aligners treat it as a
// blank that fits every frame. Its log-probability is the blank's, or this much
// below the best class's, whichever is more. At no cost it would tie with its
// neighbours' own tokens and take their frames. At a cost for blanks too, the
// neighbours would gain by stretching into its pauses.
inline constexpr double kWildcardCost = 0.6931471805599453;  // ln 2

// How far behind the best a path may fall while a long row is aligned to the
// text that a search read from it.
inline constexpr double kMarginForOwnText = 200;

// A distribution's sum is this close to 1, even if it was made in bfloat16.
inline constexpr double kDistributionSlack = 0.02;

// The texts of one call have at most this many characters. That leaves room to
// number them, and their bytes in UTF-8, in int32.
inline constexpr int64_t kMostLetters = int64_t{1} << 28;

// The product of an array's sizes other than 0 may be at most this. Then no
// product of sizes overflows, here or in a framework that would abort.
inline constexpr int64_t kMostElements = int64_t{1} << 48;

// The limits that Python applies too, under their names there.
inline constexpr std::pair<const char*, double> kSharedLimits[] = {
    {"LARGEST_INDEX", kLargestIndex},
    {"LARGEST_BEAM_WIDTH", kLargestBeamWidth},
    {"LARGEST_LOSS", kLargestLoss},
    {"IMPOSSIBLE_SCORE", kImpossibleScore},
    {"NEGLIGIBLE_OCCUPANCY", kNegligibleOccupancy},
    {"LONGEST_DURATION", kLongestDuration},
    {"LARGEST_OPTION", kLargestOption},
    {"BONUS_UNIT", kBonusUnit},
    {"LONGEST_ENTRY", kLongestEntry},
    {"MOST_HOTWORD_LETTERS", kMostHotwordLetters},
    {"MARGIN_FOR_OWN_TEXT", kMarginForOwnText},
    {"WILDCARD_COST", kWildcardCost},
    {"LARGEST_WEIGHT", kLargestWeight},
    {"DISTRIBUTION_SLACK", kDistributionSlack},
    {"MOST_LETTERS", kMostLetters},
};

}  // namespace seqops

#endif  // TF_OPS_CORE_LIMITS_H_
