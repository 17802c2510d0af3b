// The search of one row, a frame at a time.
//
// Each hypothesis first stays as it is, through a blank or its last token. Then
// it is extended, as extending.cc describes, and the Pruner chooses among all.

#ifndef TF_OPS_OPS_TEXT_SEARCH_CPU_BEAM_H_
#define TF_OPS_OPS_TEXT_SEARCH_CPU_BEAM_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>

#include "tf_ops/ops/ctc/common/cpu/log_sum.h"
#include "tf_ops/ops/text/common/cpu/frame.h"
#include "tf_ops/ops/text/search/cpu/hypothesis.h"
#include "tf_ops/ops/text/search/cpu/key_index.h"
#include "tf_ops/ops/text/search/cpu/pruner.h"
#include "tf_ops/ops/text/search/cpu/shortlist.h"

namespace seqops::text::search {

class Beam {
 public:
  // The tokens of all hypotheses form a tree, in which a link comes after its
  // parent.
  static constexpr int32_t kNoLink = -1;
  struct Link {
    int32_t parent, token;
    int32_t frame;  // The one that added it, counting only those in use.
  };

  struct Text {
    uint64_t hash;
    double score;
    // That of its best hypothesis, and the score of that one alone.
    int32_t link;
    double best_part;
    // The language model's terms of that hypothesis's score.
    double model_score;
  };

  // Returns a frame that has been added, by its number among those in use.
  // Only a search with a lexicon asks.
  using PastFrames = std::function<Frame&(int32_t number)>;

  Beam(const Settings& settings, int32_t blank);
  Beam(const Beam&) = delete;

  // Starts a row.
  void Begin();
  // Starts the same row again, to find an allowed text if there is any.
  void BeginThoroughly();
  // Adds the used frames of a row, which `frame` reads.
  void AddFrames(const ctc::FrameProblem& problem, int64_t row, Frame& frame,
                 const PastFrames& past);
  // Returns at most top_paths texts that may end here, the best first.
  const HostVector<Text>& End(const PastFrames& past);

  // The best hypothesis, whether or not it may end here, or null.
  const Hypothesis* Best() const;
  // Returns a link and all before it, the first first.
  HostVector<Link> PathTo(int32_t link) const;
  View<const Link> links() const { return ViewOf(links_); }
  int32_t frames() const { return frames_; }
  // It will ask for no frame before this one.
  int32_t first_needed_frame() const {
    return rewinding_.older.beam.empty() ? frames_ : rewinding_.older.frames;
  }

  // The rest of these serve a stream, and are in saving.cc.

  // Drops the hypotheses that are so far behind, even those in reserve.
  void DropBehind(double margin);
  // Drops the links that no hypothesis has, now or in a checkpoint. Returns how
  // many are left that all have. Those come first, and no frame can change
  // them.
  int32_t DropDeadLinks();
  // Drops some of those.
  void DropFirstLinks(int32_t count);
  void Save(CellWriter& cells) const;
  // Takes the place of Begin.
  void Load(CellReader& cells);

  const ctc::BestPathCost& best_path_cost() const { return best_path_cost_; }
  Status status() const { return scorer_.status(); }

 private:
  struct Token {
    // The more promising comes first, and then the lower.
    bool operator<(const Token& other) const {
      return hope != other.hope ? hope > other.hope : id < other.id;
    }

    // The hope is the emission with the token's own gain.
    double emission, hope;
    int32_t id;
  };

  // A hypothesis that may still be extended.
  struct Parent {
    double reach() const { return reaches[0]; }

    // The most that it brings to any extension, and to one that leaves the
    // trie. A leader's are infinite.
    std::array<double, 2> reaches;
    uint32_t trie_bits;
    int32_t index;
  };

  // The beam as it was after so many frames, and the best total since then.
  struct Checkpoint {
    HostVector<Hypothesis> beam;
    int32_t frames = 0;
    double peak = 0;
  };
  // See rewinding.cc.
  struct Rewinding {
    Checkpoint older, newer;
    // What is added to the threshold, for the rest of this period.
    double allowance = 0;
    // The fall from the older peak that has been allowed for.
    double covered = 0;
    // What the frames' best classes have spelt in this period, and the last.
    int32_t letters = 0, last_class = 0;
  };

  Token TokenOf(const Frame& frame, int32_t id) {
    const double emission = frame.Emission(id);
    return {emission, emission + scorer_.GainOf(id), id};
  }

  void Begin(Reserve reserve);
  void AddFrame(Frame& frame);
  void Stay(const Frame& frame);
  // Sums the paths of each hypothesis. Returns the best sure score.
  double Settle();
  void KeepSurvivors(double best);
  // Lists the survivors from a position on in `positions_`, the last first.
  void ListSurvivors(int32_t first);

  // These are in extending.cc.
  void ExtendAll(Frame& frame);
  void TryLikeliest(const Frame& frame);
  // Makes all of the beam's reaches for kBreaks exact.
  void SharpenAll();
  void ListTokens(Frame& frame, TokenKind kind);
  // Sorts no more of the tokens than are asked for.
  const Token& TokenOfRank(size_t rank);
  void ListParents(TokenKind kind);
  // These two drop the parents whose reach is below `least`.
  void SharpenParents(double least);
  void DropParents(double least);
  void ExtendByTokens(TokenKind kind);
  void ExtendToKnown(Token tried);
  // Returns false if this token leaves all parents too far behind, as any later
  // one would.
  bool ExtendParents(const Token& token);
  void Extend(int32_t parent, const Token& token);
  // Returns by how many of the tokens the leaders are extended.
  size_t BeginLeading();
  // Makes the leaders ordinary parents for the other tokens.
  void EndLeading(TokenKind kind);
  // Whether a leader's extension is needed to reach its place.
  [[gnu::noinline]] bool OpensAPlace(int32_t parent, const Prefix& prefix);
  [[gnu::noinline]] void RaiseWidthFloor();

  // These are in rewinding.cc.
  bool MayRewind() const;
  void BeginRewinding();
  // Which hypotheses may count as the leader.
  enum class MustEnd { kNothing, kWord, kText };
  double BestTotal(MustEnd must_end);
  // Follows each frame.
  void WatchTheLead(const Frame& frame, const PastFrames& past);
  // Returns BestTotal afterwards.
  double RewindAfterAFall(const PastFrames& past, MustEnd must_end);

  // These are in saving.cc.
  template <typename Visit>
  void ForEachHypothesis(Visit visit);
  void Save(const HostVector<Hypothesis>& beam, CellWriter& cells) const;
  HostVector<Hypothesis> LoadHypotheses(CellReader& cells, int32_t frames);

  // A hypothesis that began at the edge of the threshold would nearly always
  // fall over it at once. So a token has to bring its paths nearer than that.
  double ThresholdFloor() const {
    constexpr double kShareForTokens = 3.0 / 4;
    // The best token is checked by sums in another order than its score's,
    // which must not shut it out even of a threshold of 0.
    constexpr double kRounding = 1e-9;
    return best_ - kShareForTokens * settings_.weights.beam_threshold -
           (rewinding_.allowance + kRounding);
  }
  // The score that paths need to make a new hypothesis, and to be worth adding
  // to one that is known.
  double FloorForNew() const {
    return std::max(ThresholdFloor(), width_floor_);
  }
  double FloorForKnown() const {
    // Paths this far below the worst of a full beam add 5% to that one, and
    // next to nothing to the best.
    constexpr double kNegligible = 3;
    return std::max(ThresholdFloor(), width_floor_ - kNegligible);
  }

  const Settings settings_;
  const int32_t blank_;
  Scorer scorer_;
  Pruner pruner_;
  Reserve reserve_ = Reserve::kNothing;
  bool blank_was_ruled_out_ = false;
  HostVector<Hypothesis> beam_;
  HostVector<Link> links_;
  int32_t frames_ = 0;
  ctc::BestPathCost best_path_cost_;
  Rewinding rewinding_;
  HostVector<Text> texts_;

  // The rest serves one frame.
  KeyIndex index_;  // The beam by its keys, if `is_indexed_`.
  KeyIndex last_tokens_;
  KeyMap ways_into_places_;
  Shortlist<Token> tokens_;
  size_t sorted_tokens_ = 0;
  Shortlist<Parent> parents_;
  double furthest_ = 0;  // Their best reach.
  // Two lists of places in the beam, each for the step at hand.
  Shortlist<int32_t> positions_, gaps_;
  // How many hypotheses there were before the frame, and their furthest reach.
  size_t old_size_ = 0;
  std::array<double, kTokenKinds> reaches_;
  bool is_indexed_ = false, has_width_floor_ = false;
  // Whether the leaders are still extended whatever the scores.
  bool is_leading_ = false;
  // The best sure score so far, and one that enough hypotheses reach to fill
  // the beam. The latter is found again whenever the beam grows to
  // `next_count_`.
  double best_ = 0, width_floor_ = 0;
  size_t next_count_ = 0;
};

}  // namespace seqops::text::search

#endif  // TF_OPS_OPS_TEXT_SEARCH_CPU_BEAM_H_
