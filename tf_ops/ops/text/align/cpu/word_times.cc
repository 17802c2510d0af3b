#include "tf_ops/ops/text/align/cpu/word_times.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "tf_ops/core/limits.h"

namespace seqops::text::align {
namespace {

class Timer {
 public:
  Timer(const Viterbi& viterbi, const Timing& timing)
      : viterbi_(viterbi),
        timing_(timing),
        text_(viterbi.text()),
        frames_(viterbi.frames()),
        joins_last_(text_.words.size()),
        has_gap_(text_.last_cursor() + 1),
        timed_(text_.TimedLetters(timing.punctuation, viterbi.in_bytes())) {
    for (const TidyText::Word& word : text_.words) {
      words_.push_back({word.begin, word.end, kLargestIndex, 0, 1});
    }
    for (const TidyText::Wildcard& wildcard : text_.wildcards) {
      has_gap_[wildcard.cursor] |= text_.words[wildcard.word].is_gap;
    }
  }

  HostVector<TimedWord> Run() {
    FollowPath();
    ShareSpokenFrames();
    PlaceTheRest();
    MarkGaps();
    JoinWords();
    return std::move(words_);
  }

 private:
  struct Spoken {
    int32_t cursor, frame;
  };

  bool HasFrames(size_t word) const {
    return !text_.words[word].is_gap && words_[word].start < words_[word].end;
  }

  void Give(int32_t index, int32_t start, int32_t end, float confidence) {
    TimedWord& word = words_[index];
    word.start = std::min(word.start, start);
    word.end = std::max(word.end, end);
    Doubt(index, confidence);
  }

  void Doubt(int32_t index, float confidence) {
    words_[index].confidence = std::min(words_[index].confidence, confidence);
  }

  // Returns the highest probability of a state's token in frames [first, last).
  float PeakOf(const Viterbi::State& state, int64_t first, int64_t last) const {
    float peak = 0;
    for (const UsedFrame& frame : frames_.Slice(first, last - first)) {
      peak = std::max(
          peak, state.token >= 0
                    ? timing_.probability(frame, state.token)
                    : frame.ProbabilityOf(frame.BestOf(AnyOf(state.token))));
    }
    return peak;
  }

  // A word beside a gap is only as sure as the space between them, since it may
  // otherwise be a part of a longer word.
  void FollowPath() {
    int32_t word_before = TidyText::kNoWord;
    float space_before = 1;
    for (int64_t first = 0, last = 0; first < frames_.size(); first = last) {
      const Viterbi::State& state = viterbi_.StateAt(first);
      const bool is_wild = state.token < 0 && state.token != kAnyMarks;
      for (; last < frames_.size() && &viterbi_.StateAt(last) == &state;
           ++last) {
        if (is_wild && timing_.is_spoken(frames_[last])) {
          spoken_.push_back({state.to, frames_[last].index});
        }
      }
      if (state.token == kAnyClass) space_before = 1;
      if (state.is_blank || state.token == kAnyClass ||
          state.token == kAnyMarks)
        continue;
      const float peak = PeakOf(state, first, last);
      const int32_t word =
          GiveToWords(state, frames_[first].index, frames_[last - 1].index + 1,
                      std::min(peak, space_before));
      if (word != TidyText::kNoWord) {
        word_before = word;
        space_before = 1;
      } else if (has_gap_[state.to]) {
        space_before = peak;
        if (state.from < state.to && word_before != TidyText::kNoWord) {
          Doubt(word_before, peak);
        }
      }
    }
  }

  // Returns the last word of which the state spells a letter, or kNoWord.
  int32_t GiveToWords(const Viterbi::State& state, int32_t start, int32_t end,
                      float confidence) {
    int32_t taker = TidyText::kNoWord, last_word = TidyText::kNoWord;
    for (int32_t cursor = state.first; cursor < state.to; ++cursor) {
      const int32_t word = text_.letters[cursor].word;
      if (word != TidyText::kNoWord) {
        Doubt(taker = word, confidence);
        if (timed_[word].Has(cursor)) {
          Give(word, start, end, confidence);
        }
        joins_last_[word] |= timing_.class_is_word &&
                             last_word != TidyText::kNoWord &&
                             word != last_word;
      }
      last_word = word;
    }
    return taker;
  }

  // The wildcards at one cursor share its spoken frames by their sizes. Each
  // cut is moved to the longest pause nearby, where a word is likely to end.
  void ShareSpokenFrames() {
    const Spoken *first = spoken_.data(), *const all_end =
                                              first + spoken_.size();
    for (auto wildcard = text_.wildcards.begin();
         wildcard != text_.wildcards.end();) {
      const int32_t cursor = wildcard->cursor;
      const auto is_later = [&](const auto& x) { return x.cursor > cursor; };
      const auto group_end =
          std::find_if(wildcard, text_.wildcards.end(), is_later);
      const Spoken* const end = std::find_if(first, all_end, is_later);
      int64_t size = std::accumulate(
          wildcard, group_end, int64_t{0},
          [](int64_t sum, const auto& x) { return sum + x.size; });
      for (; wildcard != group_end; size -= wildcard++->size) {
        words_[wildcard->word].confidence = 0;
        const int64_t count = end - first, others = group_end - wildcard - 1;
        if (count == 0) continue;
        const int64_t most = std::max<int64_t>(count - others, 1);
        int64_t share =
            std::clamp<int64_t>(count * wildcard->size / size, 1, most);
        if (others > 0) {
          const auto merit = [&, fair = share](int64_t n) {
            return std::pair(
                n < count ? first[n].frame - first[n - 1].frame : 0,
                -std::abs(n - fair));
          };
          for (int64_t n = (share + 2) / 3, last = std::min(3 * share, most);
               n <= last; ++n) {
            if (merit(n) > merit(share)) share = n;
          }
        }
        Give(wildcard->word, first->frame, first[share - 1].frame + 1, 0);
        first += share;
      }
    }
  }

  // Gaps fill the frames between their neighbours. Any other word without
  // frames gets none, and stands beside a neighbour.
  void PlaceTheRest() {
    const bool has_frames = frames_.size() > 0;
    int64_t place = has_frames ? frames_[0].index : 0;
    for (size_t i = 0; i < words_.size();) {
      if (HasFrames(i)) {
        place = words_[i++].end;
        continue;
      }
      size_t next = i;
      int64_t gaps = 0;
      for (; next < words_.size() && !HasFrames(next); ++next)
        gaps += text_.words[next].is_gap;
      const bool has_next = next < words_.size();
      const int64_t limit = std::max<int64_t>(
          place, has_next     ? words_[next].start
                 : has_frames ? frames_[frames_.size() - 1].index + 1
                              : 0);
      for (; i < next; ++i) {
        if (gaps == 0 && has_next && (i == 0 || text_.words[i].leans_forward))
          place = limit;
        words_[i].start = place;
        if (text_.words[i].is_gap) {
          place += (limit - place) / (timing_.shares_gaps ? gaps : 1);
          --gaps;
        }
        words_[i].end = place;
      }
    }
  }

  void MarkGaps() {
    for (size_t i = 0; i < words_.size(); ++i) {
      if (text_.words[i].is_gap) words_[i].confidence = -0.0f;
    }
  }

  void JoinWords() {
    size_t count = 0;
    for (size_t i = 0; i < words_.size(); ++i) {
      const TimedWord word = words_[i];
      if (!joins_last_[i]) words_[count++] = word;
      words_[count - 1].end_of_source = word.end_of_source;
      Give(count - 1, word.start, word.end, word.confidence);
    }
    words_.resize(count);
  }

  const Viterbi& viterbi_;
  const Timing& timing_;
  const TidyText& text_;
  const View<const UsedFrame> frames_;
  HostVector<TimedWord> words_;
  HostVector<uint8_t> joins_last_;
  HostVector<uint8_t> has_gap_;             // For each cursor.
  const HostVector<TidyText::Span> timed_;  // For each word.
  HostVector<Spoken> spoken_;
};

}  // namespace

HostVector<TimedWord> TimeWords(const Viterbi& viterbi, const Timing& timing) {
  return Timer(viterbi, timing).Run();
}

}  // namespace seqops::text::align
