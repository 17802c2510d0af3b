#include "tf_ops/ngram/arpa.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "fast_float/fast_float.h"
#include "tf_ops/core/array.h"
#include "tf_ops/ngram/words.h"

namespace seqops::ngram {
namespace {

// These two refuse a file of some other kind before much of it has been read.
constexpr size_t kLongestLine = 1 << 20;
constexpr int64_t kMostBytesBeforeData = 1 << 24;

// IRSTLM's rounding gives some probabilities just above 1.
constexpr double kLargestLogProb = 0.1;
// Below minus this, a logarithm counts as -inf.
constexpr double kLargestMagnitude = 1e30;

// This many n-grams are added together, so that their waits for memory overlap.
constexpr size_t kBatch = 64;

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

bool StartsWith(std::string_view text, std::string_view start) {
  return text.substr(0, start.size()) == start;
}

std::string_view TakeField(std::string_view& line) {
  return TakeWord<IsSpaceOrTab>(line);
}

// Returns a line in small letters and without white space, to compare with a
// keyword.
std::string Squeeze(std::string_view line) {
  std::string squeezed;
  for (const char c : line) {
    if (!IsSpace(c)) squeezed += c >= 'A' && c <= 'Z' ? c | 0x20 : c;
  }
  return squeezed;
}

bool IsNumber(std::string_view text) {
  return text.find_first_not_of("0123456789") == text.npos;
}

// Returns how much comes before the first LF or CR. It looks through a window
// at a time, since a file may have only one of the two.
size_t SizeOfLine(std::string_view text) {
  constexpr size_t kWindow = 256;
  for (size_t start = 0; start < text.size(); start += kWindow) {
    const std::string_view window = text.substr(start, kWindow);
    const std::string_view line = window.substr(0, window.find('\n'));
    const size_t size = std::min(line.size(), line.find('\r'));
    if (size < window.size()) return start + size;
  }
  return text.size();
}

std::string Quote(std::string_view text) {
  constexpr size_t kLongest = 60;
  return Concat('"', text.substr(0, kLongest),
                text.size() > kLongest ? "..." : "", '"');
}

// For digits alone. A count that is too large for int64 gives its largest
// value.
std::optional<int64_t> ParseCount(std::string_view text) {
  if (text.empty() || !IsNumber(text)) return std::nullopt;
  int64_t count = INT64_MAX;
  std::from_chars(text.data(), text.data() + text.size(), count);
  return count;
}

std::optional<float> ParseWeight(std::string_view text) {
  using fast_float::chars_format;
  const char* const end = text.data() + text.size();
  // A number beyond a double's range gives 0 or an infinity, which will do.
  double value = NAN;
  const bool is_whole =
      fast_float::from_chars(
          text.data(), end, value,
          chars_format::general | chars_format::allow_leading_plus)
          .ptr == end;
  if (!is_whole || !(value <= kLargestMagnitude)) return std::nullopt;
  return value < -kLargestMagnitude ? -INFINITY : value;
}

class ArpaReader : public Source {
 public:
  Status Read(std::string_view piece) override {
    while (!piece.empty() && part_ != Part::kEnd) {
      // A line ends with LF, CR or both.
      const bool second_of_pair = after_return_ && piece[0] == '\n';
      after_return_ = false;
      if (second_of_pair) {
        piece.remove_prefix(1);
        continue;
      }
      const size_t size = SizeOfLine(piece);
      std::string_view line = piece.substr(0, size);
      if (unfinished_.size() + size > kLongestLine) {
        return Error("it is longer than ", kLongestLine,
                     " bytes, so this is no ARPA file");
      }
      if (size == piece.size() || !unfinished_.empty()) {
        line = unfinished_.append(line);
        if (size == piece.size()) break;
      }
      after_return_ = piece[size] == '\r';
      SEQOPS_RETURN_IF_ERROR(ReadLine(line));
      unfinished_.clear();
      piece.remove_prefix(size + 1);
      ++line_;
    }
    return {};
  }

  Status Finish(const Allocate& allocate) override {
    // Any other last line without an end may be only half of itself.
    if (part_ == Part::kPreamble || Squeeze(unfinished_) == "\\end\\") {
      SEQOPS_RETURN_IF_ERROR(ReadLine(unfinished_));
    }
    if (part_ == Part::kEnd) return draft_->Freeze(counts_, allocate);
    if (part_ == Part::kPreamble) return NoData();
    if (part_ == Part::kCounts)
      return Error("the file is cut off in its header");
    return Error("the file is cut off before \\end\\, after ", read_,
                 " of its ", counts_[length_ - 1], " ", length_, "-grams");
  }

 private:
  enum class Part { kPreamble, kCounts, kSections, kEnd };

  // An n-gram that waits for its batch.
  struct Waiting {
    Id words[kLargestOrder];
    Weights weights;
    int64_t line;
    // The id of as many of its words as have been looked up.
    Id id;
  };

  template <typename... Parts>
  Status Error(const Parts&... cause) const {
    return Status::Invalid("line ", line_, ": ", cause..., ".");
  }

  Status NoData() const {
    return Error("no line so far is \\data\\, so this is no ARPA file");
  }

  Status ReadLine(std::string_view line) {
    if (part_ == Part::kPreamble) return ReadPreamble(line);
    std::string_view rest = line;
    const std::string_view first = TakeField(rest);
    // A line of only white space, such as a page break, is empty too.
    if (std::all_of(line.begin(), line.end(), IsSpace)) return {};
    if (first[0] == '\\') return ReadHeading(line);
    if (part_ == Part::kCounts) return ReadCount(line);
    return ReadNGram(first, rest);
  }

  Status ReadPreamble(std::string_view line) {
    if (line_ == 1) {
      if (StartsWith(line, kByteOrderMark)) line.remove_prefix(3);
      if (StartsWith(line, "mmap lm http")) {
        return Error(
            "this is KenLM's binary format, which only KenLM reads. "
            "Give the ARPA file that it was built from");
      }
      if (StartsWith(line, kMagic)) {
        return Error(
            "NGramModel.save wrote this file, so open it with "
            "NGramModel.load");
      }
      if (StartsWith(line, "\xff\xfe") || StartsWith(line, "\xfe\xff")) {
        return Error("the file is in UTF-16. Save it in UTF-8");
      }
    }
    const std::string text = Squeeze(line);
    // These look like ARPA files, but their numbers mean something else.
    if (text == "iarpa" ||
        (StartsWith(text, "qarpa") && IsNumber(text.substr(5)))) {
      return Error("this is IRSTLM's own ", text[0],
                   "ARPA format. Turn it into an ARPA file with `compile-lm "
                   "--text=yes`");
    }
    if (text == "\\data\\") part_ = Part::kCounts;
    preamble_bytes_ += line.size() + 1;
    return preamble_bytes_ > kMostBytesBeforeData ? NoData() : Status();
  }

  Status ReadCount(std::string_view line) {
    const std::string text = Squeeze(line);
    const std::string start = Concat("ngram", counts_.size() + 1, "=");
    const std::optional<int64_t> count =
        StartsWith(text, start) ? ParseCount(text.substr(start.size()))
                                : std::nullopt;
    if (!count) {
      return Error("expected \"ngram ", counts_.size() + 1,
                   "=COUNT\" or \\1-grams:, but found ", Quote(line));
    }
    if (counts_.size() == kLargestOrder) {
      return Error("the order may be at most ", kLargestOrder);
    }
    if (*count > kMostEntries) {
      return Error("a count may be at most ", kMostEntries);
    }
    counts_.push_back(*count);
    return {};
  }

  Status ReadHeading(std::string_view line) {
    const int order = counts_.size();
    if (order == 0) return Error("no \"ngram 1=COUNT\" follows \\data\\");
    if (!draft_) draft_.emplace(order);
    SEQOPS_RETURN_IF_ERROR(AddWaiting());
    const std::string text = Squeeze(line);
    int next = length_ + 1;
    while (next <= order && text != Concat("\\", next, "-grams:")) ++next;
    if (next > order && text != "\\end\\") {
      const std::string expected =
          length_ < order ? Concat("\\", length_ + 1, "-grams:") : "\\end\\";
      return Error("the header gives the order as ", order, ", so ", expected,
                   " should come next, but found ", Quote(line));
    }
    // A section with no n-grams may be left out.
    for (; length_ < next; ++length_, read_ = 0, reserved_ = 1) {
      if (length_ == 0 || read_ == counts_[length_ - 1]) continue;
      return Error("the header counts ", counts_[length_ - 1], " ", length_,
                   "-grams, but the file has ", read_);
    }
    part_ = next > order ? Part::kEnd : Part::kSections;
    return {};
  }

  Status ReadNGram(std::string_view log_prob, std::string_view rest) {
    if (read_++ == counts_[length_ - 1]) {
      return Error("the header counts ", counts_[length_ - 1], " ", length_,
                   "-grams, but the file has more");
    }
    // Growing in few steps is faster, but the header's count may be false. So
    // it is believed only up to 16 times what has been read.
    if (length_ > 1 && read_ == reserved_) {
      reserved_ = counts_[length_ - 1];
      while (reserved_ > 16 * read_) reserved_ = CeilDiv(reserved_, 8);
      draft_->Reserve(length_ - 1, reserved_);
    }
    Waiting& ngram = waiting_[waiting_count_];
    ngram.line = line_;
    // The words' slots load while the number is parsed.
    auto& words = words_of_line_;
    for (int i = 0; i < length_; ++i)
      draft_->Prefetch(words[i] = TakeField(rest));
    const std::optional<float> value = ParseWeight(log_prob);
    if (!value || *value > kLargestLogProb) {
      return Error(Quote(log_prob), " is not the log10 of a probability");
    }
    for (int i = 0; i < length_; ++i) {
      const std::string_view word = words[i];
      if (word.empty()) {
        return Error("a ", length_, "-gram has only ", i, " of its words");
      }
      if (length_ == 1 && !IsUtf8(word)) {
        return Error("the word is not in UTF-8. Save the file in UTF-8");
      }
      ngram.words[i] =
          length_ == 1 ? draft_->AddWord(word) : draft_->FindWord(word);
      if (ngram.words[i] == kNoId) {
        return Error("the word ", Quote(word), " is not among the 1-grams");
      }
    }
    const std::string_view field = TakeField(rest);
    const std::optional<float> backoff = field.empty() ? 0 : ParseWeight(field);
    if (!backoff) {
      return Error(Quote(field), " follows the words of a ", length_,
                   "-gram, but is not the log10 of a back-off");
    }
    if (const std::string_view extra = TakeField(rest); !extra.empty()) {
      return Error(Quote(extra), " follows the back-off of a ", length_,
                   "-gram");
    }
    ngram.weights = {*value, *backoff};
    return ++waiting_count_ == kBatch ? AddWaiting() : Status();
  }

  Status AddWaiting() {
    const View<Waiting> batch(waiting_.data(), waiting_count_);
    waiting_count_ = 0;
    for (Waiting& ngram : batch) ngram.id = ngram.words[0];
    // Pruning may have removed a context, so these are added if they are new.
    for (int k = 1; k < length_; ++k) {
      for (Waiting& ngram : batch) {
        draft_->Prefetch(k, {ngram.id, ngram.words[k]});
      }
      for (Waiting& ngram : batch) {
        ngram.id = draft_->Add(k, {ngram.id, ngram.words[k]});
      }
    }
    for (const Waiting& ngram : batch) {
      Weights& weights = draft_->WeightsOf(length_ - 1, ngram.id);
      if (!weights.listed()) {
        weights = ngram.weights;
      } else if (!MayRepeat(ngram)) {
        line_ = ngram.line;
        return Error("an earlier line has the same ", length_, "-gram");
      }
    }
    return draft_->CheckSize();
  }

  // Real files list both <unk> and <UNK>, and a common recipe adds </s> whether
  // or not it is there. The first line counts, as it does for KenLM.
  bool MayRepeat(const Waiting& ngram) const {
    const Id* end = ngram.words + length_;
    return std::find(ngram.words, end, kUnknownWord) != end ||
           (length_ == 1 && draft_->Spelling(ngram.id) == kSentenceEnd);
  }

  int64_t line_ = 1;
  std::string unfinished_;  // The start of a line whose end is yet to come.
  bool after_return_ = false;

  Part part_ = Part::kPreamble;
  int64_t preamble_bytes_ = 0;
  std::vector<int64_t> counts_;
  int length_ = 0;        // The words in each n-gram of the current section.
  int64_t read_ = 0;      // The n-grams of that section so far.
  int64_t reserved_ = 1;  // How many of them the draft has room for.

  std::vector<Waiting> waiting_ = std::vector<Waiting>(kBatch);
  size_t waiting_count_ = 0;
  std::array<std::string_view, kLargestOrder> words_of_line_;
  std::optional<Draft> draft_;
};

}  // namespace

std::unique_ptr<Source> MakeArpaReader() {
  return std::make_unique<ArpaReader>();
}

}  // namespace seqops::ngram
