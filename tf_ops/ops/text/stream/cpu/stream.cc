#include "tf_ops/ops/text/stream/cpu/stream.h"

#include <algorithm>
#include <cmath>

#include "tf_ops/core/limits.h"
#include "tf_ops/ops/text/align/cpu/word_times.h"

namespace seqops::text::stream {
namespace {

// A pattern's search keeps a hypothesis for each of its places, however far
// behind, so no word would ever be final. After so many frames, the stream
// gives up on those that are so far behind.
constexpr int64_t kLongWait = 1000;
constexpr double kHopeless = 200;

std::u32string Decode(View<const int32_t> letters, bool in_bytes) {
  if (!in_bytes) return {letters.begin(), letters.end()};
  std::u32string text;
  const auto add = [&](int32_t code) { return text += code, true; };
  Utf8Reader reader;
  for (const int32_t byte : letters) reader.Add(byte, add);
  reader.End(add);
  return text;
}

}  // namespace

Status BadState() {
  return Status::Invalid(
      "state is not one that this decoder's start or advance gave.");
}

Stream::Stream(const Problem& problem, const search::Settings& settings)
    : problem_(problem),
      settings_(settings),
      beam_(settings, problem.blank),
      frames_(settings.vocabulary, problem.blank,
              /*keeps_all_classes=*/settings.pattern.rows() > 0 ||
                  settings.has_lexicon) {
  beam_.Begin();
}

void Stream::Load(search::CellReader& cells) {
  beam_.Load(cells);
  frames_.Load(cells, beam_.frames());
  cells.Require(frames_.EndsWith(beam_.first_needed_frame(), beam_.frames()));
  done_.end = cells.Index(beam_.links().size() + 1);
  done_.is_in_a_long_word = cells.Index(2);
  last_end_ = cells.Index(beam_.frames() + 1);
  score_ = cells.Score();
}

void Stream::Save(search::CellWriter& cells) const {
  beam_.Save(cells);
  frames_.Save(cells);
  cells.Put(done_.end, int32_t{done_.is_in_a_long_word}, last_end_, score_);
}

Status Stream::AddFrames() {
  SEQOPS_RETURN_IF_ERROR(frames_.Add(problem_, beam_.frames()));
  beam_.AddFrames(problem_, /*row=*/0, frames_.Past());
  return beam_.status();
}

Status Stream::Take(Piece& piece) {
  const bool has_pattern = settings_.pattern.rows() > 0;
  const bool has_waited = frames_.size() > kLongWait;
  if (has_pattern && has_waited) beam_.DropBehind(kHopeless);
  const int32_t shared = beam_.DropDeadLinks();
  const search::Hypothesis* const best = beam_.Best();
  if (best == nullptr) {
    if (last_end_ > 0) frames_.DropBefore(beam_.frames());
    done_ = {};
    piece.score = -INFINITY;
    return {};
  }
  if (shared < done_.end) return BadState();
  const HostVector<search::Beam::Link> links = beam_.PathTo(best->link);
  const Path path = ViewOf(links);
  const Cut cut = LastCut(problem_, path.Slice(0, shared), done_);
  piece.partial_text =
      TextFrom(settings_.vocabulary, path, cut.end, /*ends=*/false);
  if (cut.end > done_.end) {
    piece.final_text = TextFrom(settings_.vocabulary, path.Slice(0, cut.end),
                                done_.end, /*ends=*/false);
    SEQOPS_RETURN_IF_ERROR(HandOut(path, cut.end, piece));
    const double score = best->sure_score() - beam_.best_path_cost().value();
    piece.score = score - std::exchange(score_, score);
    frames_.DropBefore(path[cut.last_word].frame);
    beam_.DropFirstLinks(cut.last_word);
    done_ = {cut.end - cut.last_word, 0, cut.is_in_a_long_word};
  }
  // Under a pattern, Finish may need all frames again.
  if (!has_pattern || has_waited)
    frames_.Thin(beam_.links(), beam_.first_needed_frame());
  return {};
}

Status Stream::Finish(Piece& piece) {
  const search::Beam::PastFrames past = frames_.Past();
  const HostVector<search::Beam::Text>* texts = &beam_.End(past);
  const std::optional<ctc::FrameProblem> whole = frames_.Whole(beam_.frames());
  if (texts->empty() && whole && last_end_ == 0) {
    beam_.BeginThoroughly();
    beam_.AddFrames(*whole, /*row=*/0, past);
    texts = &beam_.End(past);
  }
  SEQOPS_RETURN_IF_ERROR(beam_.status());
  piece.score = texts->empty() ? -INFINITY : texts->front().score - score_;
  if (texts->empty()) return {};
  const HostVector<search::Beam::Link> path = beam_.PathTo(texts->front().link);
  piece.final_text =
      TextFrom(settings_.vocabulary, ViewOf(path), done_.end, /*ends=*/true);
  return piece.final_text.empty() ? Status()
                                  : HandOut(ViewOf(path), path.size(), piece);
}

Status Stream::HandOut(Path path, int32_t end, Piece& piece) {
  const Vocabulary& vocabulary = settings_.vocabulary;
  HostVector<int32_t> letters;
  size_t first_new = 0, end_of_new = 0;
  for (int32_t i = 0; i < path.size(); ++i) {
    for (const Letter& letter : vocabulary.Piece(path[i].token))
      letters.push_back(letter.code);
    if (settings_.class_is_word) letters.push_back(kSpace);
    if (letters.size() > kMostLetters) throw std::bad_alloc();
    if (i < done_.end) first_new = letters.size();
    if (i < end) end_of_new = letters.size();
  }
  const int64_t limit = letters.size();
  Texts texts = problem_.texts;
  texts.codes = ViewOf(letters);
  texts.rows = {{true, true, &limit}, {1, nullptr}, {limit, nullptr}};
  TidyText text;
  text.Read(texts, /*row=*/0, settings_.class_is_word);
  text.CutAt(first_new);
  text.CutAt(end_of_new);
  Spellings spellings;
  if (!spellings.Build(texts, text)) return Damaged(kPieceOrder);

  const HostVector<int32_t> tokens = spellings.Renumber();
  HostVector<align::UsedFrame> used;
  const HostVector<float> columns = frames_.Columns(tokens, used);
  const ctc::Logits logits = {
      columns.data(),       DType::kFloat32,           false, 1,
      int64_t(used.size()), int64_t(tokens.size()) + 1};
  align::Viterbi viterbi(logits, /*blank=*/0);
  viterbi.Begin(/*row=*/0, ViewOf(used), spellings);
  if (used.empty() || !std::isfinite(viterbi.Align(kMarginForOwnText)))
    return BadState();
  const align::Timing timing = {
      settings_.class_is_word, /*shares_gaps=*/false, problem_.punctuation,
      [&](const align::UsedFrame& frame, int32_t column) {
        return frame.ProbabilityOf(logits.Frame<float>(0, frame.index)[column]);
      },
      /*is_spoken=*/[](const align::UsedFrame&) { return false; }};
  for (const align::TimedWord& word : align::TimeWords(viterbi, timing)) {
    if (size_t(word.source) < first_new || size_t(word.source) >= end_of_new)
      continue;
    const int32_t last = std::max(word.end - 1, 0);
    piece.words.push_back(
        Decode(texts.codes.Slice(word.source, word.end_of_source - word.source),
               vocabulary.in_bytes));
    piece.starts.push_back(
        std::max(frames_.TimeOf(std::min(word.start, last)), last_end_));
    piece.ends.push_back(std::max(frames_.TimeOf(last) + 1, last_end_));
    piece.confidences.push_back(word.confidence);
  }
  if (!piece.ends.empty()) last_end_ = piece.ends.back();
  return {};
}

}  // namespace seqops::text::stream
