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

HostVector<int32_t> TokensOf(const HostVector<search::Beam::Link>& path) {
  HostVector<int32_t> tokens;
  tokens.reserve(path.size());
  for (const search::Beam::Link& link : path) tokens.push_back(link.token);
  return tokens;
}

}  // namespace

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
  model_score_ = cells.Score();
}

void Stream::Save(search::CellWriter& cells) const {
  beam_.Save(cells);
  frames_.Save(cells);
  cells.Put(done_.end, int32_t{done_.is_in_a_long_word}, last_end_, score_,
            model_score_);
}

Status Stream::AddFrames() {
  SEQOPS_RETURN_IF_ERROR(frames_.Add(problem_, beam_.frames()));
  Frame frame(problem_.logits);
  beam_.AddFrames(problem_, /*row=*/0, frame, frames_.Past());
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
  const HostVector<search::Beam::Link> path = beam_.PathTo(best->link);
  const HostVector<int32_t> tokens = TokensOf(path);
  const Cut cut =
      LastCut({problem_.texts.vocabulary, settings_.class_is_word,
               problem_.punctuation},
              problem_.longest_word, ViewOf(tokens).Slice(0, shared), done_);
  piece.partial_text = spell::TextOf(settings_.vocabulary, ViewOf(tokens),
                                     cut.end, /*ends=*/false);
  if (cut.end > done_.end) {
    SEQOPS_RETURN_IF_ERROR(
        HandOut(ViewOf(tokens), cut.end, /*ends=*/false, piece));
    const double score = best->sure_score() - beam_.best_path_cost().value();
    piece.score = score - std::exchange(score_, score);
    const double terms = best->prefix.settled - best->prefix.bonuses;
    piece.model_score = terms - std::exchange(model_score_, terms);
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
    Frame frame(whole->logits);
    beam_.AddFrames(*whole, /*row=*/0, frame, past);
    texts = &beam_.End(past);
  }
  SEQOPS_RETURN_IF_ERROR(beam_.status());
  piece.score = texts->empty() ? -INFINITY : texts->front().score - score_;
  if (texts->empty()) return {};
  piece.model_score = texts->front().model_score - model_score_;
  const HostVector<int32_t> tokens =
      TokensOf(beam_.PathTo(texts->front().link));
  if (tokens.size() < size_t(done_.end)) return BadState();
  return HandOut(ViewOf(tokens), tokens.size(), /*ends=*/true, piece);
}

Status Stream::HandOut(View<const int32_t> tokens, int32_t end, bool ends,
                       Piece& piece) {
  piece.text = spell::TextOf(settings_.vocabulary, tokens.Slice(0, end),
                             done_.end, ends);
  piece.tokens.assign(tokens.begin() + done_.end, tokens.begin() + end);
  return ends && piece.text.empty() ? Status() : AddWords(tokens, end, piece);
}

Status Stream::AddWords(View<const int32_t> tokens, int32_t end, Piece& piece) {
  const spell::SpeltRow row(problem_.texts, tokens, settings_.class_is_word);
  const int32_t first_new = row.StartOf(done_.end),
                end_of_new = row.StartOf(end);
  TidyText text;
  text.Read(row.texts(), /*row=*/0, settings_.class_is_word);
  text.CutAt(first_new);
  text.CutAt(end_of_new);
  Spellings spellings;
  if (!spellings.Build(row.texts(), text)) return Damaged(kPieceOrder);

  const HostVector<int32_t> classes = spellings.Renumber();
  HostVector<align::UsedFrame> used;
  const HostVector<float> columns = frames_.Columns(classes, used);
  const ctc::Logits logits = {columns.data(),
                              DType::kFloat32,
                              false,
                              1,
                              int64_t(used.size()),
                              int64_t(classes.size()) + 1};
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
    if (word.source < first_new || word.source >= end_of_new) continue;
    const int32_t last = std::max(word.end - 1, 0);
    piece.AddWord(
        row, word.source, word.end_of_source,
        {std::max(frames_.TimeOf(std::min(word.start, last)), last_end_),
         std::max(frames_.TimeOf(last) + 1, last_end_), word.confidence});
  }
  if (!piece.ends.empty()) last_end_ = piece.ends.back();
  return {};
}

}  // namespace seqops::text::stream
