// The second half of a beam's round. Each hypothesis that goes on can take the
// blank or one of K tokens, with each duration. Of those steps, and of the
// hypotheses that wait, the best 2 S are the candidates. That leaves S even if
// each has an equal. Equal candidates are added up, and the best fill the
// slots.

#ifndef TF_OPS_OPS_TRANSDUCER_SEARCH_BEAM_H_
#define TF_OPS_OPS_TRANSDUCER_SEARCH_BEAM_H_

#include <cstdint>

#include "tf_ops/ops/transducer/search/ranking.h"
#include "tf_ops/ops/transducer/search/steps.h"

namespace seqops::transducer::search::round {

struct Candidate {
  double score, total;  // Before and after its equals have been added.
  uint64_t key;
  int32_t frame, parent;
  // Of its parent's reading. It is 0 if it took the blank, or waited.
  int32_t column;
};

// Greedy search needs none of it.
struct BeamScratch {
  BeamScratch(const Problem& problem, Workspace& workspace) {
    const int64_t slots = problem.out.is_greedy()
                              ? 0
                              : problem.in.batch * problem.in.slots_in_row;
    scores = workspace.Take<double>(slots * (1 + problem.tries)).data();
    candidates = workspace.Take<Candidate>(2 * slots).data();
    heads = workspace.Take<Pick>(2 * slots).data();
    chosen = workspace.Take<int32_t>(slots).data();
    is_in_use = workspace.Take<bool>(slots).data();
  }

  double* scores;         // [B, S, 1 + K] After each class, before a duration.
  Candidate* candidates;  // [B, 2 S]
  Pick* heads;            // [B, 2 S] For TakeBest.
  int32_t* chosen;        // [B, S] The candidate for each slot.
  bool* is_in_use;        // [B, S] Of each memory.
};

template <typename Team>
class BeamOfRow {
 public:
  SEQOPS_HOST_DEVICE BeamOfRow(const Problem& problem, const Readings& readings,
                               const BeamScratch& scratch, int64_t row)
      : problem_(problem),
        readings_(readings),
        scratch_(scratch),
        row_(row),
        slots_(problem.in.slots_in_row),
        columns_(1 + problem.tries),
        first_(row * slots_) {}

  SEQOPS_HOST_DEVICE void Advance() const {
    const Row& own = problem_.in.rows[row_];
    Findings findings = own.findings;
    for (int s = 0; s < slots_; ++s) {
      findings.Add(readings_.FindingsOf(first_ + s));
    }
    if (findings.has_nan || own.now >= own.length) {
      ForEach(team_, slots_, [&](int s) {
        PutSlot(problem_.out, row_, s, s,
                findings.has_nan ? EmptySlot() : Parent(s));
      });
    } else {
      ScoreClasses();
      FillSlots(ChooseCandidates(ListCandidates()));
    }
    const int32_t now = EarliestFrame(team_, problem_.out.state, row_);
    const int64_t taken = now == own.now ? int64_t{own.taken} + 1 : 0;
    if (team_.rank() == 0) PutRow(problem_, row_, now, taken, findings);
  }

 private:
  // A score, and which parent and column its terms belong to.
  struct Entry {
    double score;
    int parent, column;
  };

  SEQOPS_HOST_DEVICE const Slot& Parent(int slot) const {
    return problem_.in.slots[first_ + slot];
  }
  SEQOPS_HOST_DEVICE bool Goes(int slot) const {
    return problem_.in.Joins(row_, slot);
  }
  SEQOPS_HOST_DEVICE double* ScoresOf(int slot) const {
    return scratch_.scores + (first_ + slot) * columns_;
  }
  SEQOPS_HOST_DEVICE Candidate* candidates() const {
    return scratch_.candidates + 2 * first_;
  }

  SEQOPS_HOST_DEVICE void ScoreClasses() const {
    const bool is_full =
        problem_.in.rows[row_].taken >= problem_.max_tokens_per_frame;
    ForEach(team_, slots_, [&](int s) {
      const double* log_probs = readings_.LogProbs(first_ + s);
      const double score = Parent(s).score;
      const bool goes = Goes(s);
      double* scores = ScoresOf(s);
      scores[0] = !goes     ? score
                  : is_full ? score + ForcedBlank(log_probs[0])
                            : score + log_probs[0];
      for (int c = 1; c < columns_; ++c) {
        const bool may_take =
            goes && !is_full && readings_.Tokens(first_ + s)[c - 1] >= 0;
        scores[c] = may_take ? score + log_probs[c] : kNever;
      }
    });
    team_.Sync();
  }

  // A parent's steps are numbered by their column, and then by their duration.
  SEQOPS_HOST_DEVICE Entry StepOf(int parent, int number) const {
    const int durations = problem_.logits.durations;
    if (durations == 0) return {ScoresOf(parent)[number], parent, number};
    const int column = number / durations, j = number % durations;
    double added = j == 0 ? 0 : kNever;
    if (Goes(parent)) {
      // The blank has to move.
      added = column == 0 && problem_.Duration(j) == 0
                  ? kNever
                  : readings_.DurationLogProbs(first_ + parent)[j];
    }
    return {ScoresOf(parent)[column] + added, parent, column};
  }

  SEQOPS_HOST_DEVICE Candidate CandidateOf(int parent, int number) const {
    const Entry step = StepOf(parent, number);
    const int durations = problem_.logits.durations;
    const int64_t move = !Goes(parent) ? 0
                         : durations > 0
                             ? problem_.Duration(number % durations)
                             : step.column == 0 || problem_.modified;
    uint64_t key = Parent(parent).key;
    if (step.column > 0) {
      key = KeyAfter(key, readings_.Tokens(first_ + parent)[step.column - 1]);
    }
    const int32_t frame = Parent(parent).frame + move;
    return {step.score, 0, key, frame, parent, step.column};
  }

  // Only for a guided search.
  SEQOPS_HOST_DEVICE double RankOf(const Entry& entry, int ranking) const {
    const int64_t place = (first_ + entry.parent) * columns_ + entry.column;
    return IsPossible(entry.score)
               ? entry.score + problem_.terms[place * kRankings + ranking]
               : kNever;
  }

  // Lets each ranking take `factor` times its width of the entries that the
  // earlier ones have left. The first two pass over a rank below `floor`.
  template <typename EntryOf, typename Take>
  SEQOPS_HOST_DEVICE void Select(int groups, int group_size, int factor,
                                 double floor, EntryOf entry_of,
                                 Take take) const {
    Pick* heads = scratch_.heads + 2 * first_;
    if (!problem_.is_guided) {
      const auto score = [&](int g, int i) { return entry_of(g, i).score; };
      TakeBest(team_, groups, group_size, factor * slots_, heads, score, take);
      return;
    }
    // The least ranks that the first two rankings have taken.
    double first_cut = INFINITY, second_cut = INFINITY;
    for (int ranking = 0; ranking < kRankings; ++ranking) {
      if (problem_.WidthOf(ranking) == 0) continue;
      const auto rank = [&](int g, int i) {
        const Entry entry = entry_of(g, i);
        const double own = RankOf(entry, ranking);
        const bool is_out = !IsPossible(own) || (ranking < 2 && own < floor) ||
                            (ranking > 0 && RankOf(entry, 0) >= first_cut) ||
                            (ranking > 1 && RankOf(entry, 1) >= second_cut);
        return is_out ? kNever : own;
      };
      const double last =
          TakeBest(team_, groups, group_size,
                   factor * problem_.WidthOf(ranking), heads, rank, take);
      const double cut = fmax(fmax(last, floor), kNever / 2);
      if (ranking == 0) first_cut = cut;
      if (ranking == 1) second_cut = cut;
    }
  }

  // Returns how many there are.
  SEQOPS_HOST_DEVICE int ListCandidates() const {
    const int durations = problem_.logits.durations;
    int count = 0;
    Select(
        slots_, columns_ * (durations > 0 ? durations : 1), 2, kNever,
        [&](int parent, int number) { return StepOf(parent, number); },
        [&](Pick pick) {
          if (team_.rank() == 0) {
            candidates()[count] = CandidateOf(pick.group, pick.index);
          }
          ++count;
        });
    team_.Sync();

    // With durations, two hypotheses of the same tokens can wait in different
    // frames.
    Candidate* all = candidates();
    ForEach(team_, count, [&](int own) {
      all[own].total = AddUpEquals(
          own, count, [&](int i) { return all[i].score; },
          [&](int i) {
            return all[i].key == all[own].key && all[i].frame == all[own].frame;
          });
    });
    team_.Sync();
    return count;
  }

  // Returns how many it has chosen.
  SEQOPS_HOST_DEVICE int ChooseCandidates(int count) const {
    const auto entry_of = [&](int i, int) {
      const Candidate& candidate = candidates()[i];
      return Entry{candidate.total, candidate.parent, candidate.column};
    };
    double floor = kNever;
    if (problem_.is_guided) {
      const auto rank = [&](int i) {
        return Pick{RankOf(entry_of(i, 0), 0), i, 0};
      };
      floor = FindBest(team_, count, rank).value - problem_.threshold;
    }
    int chosen = 0;
    Select(count, 1, 1, floor, entry_of, [&](Pick pick) {
      if (team_.rank() == 0) scratch_.chosen[first_ + chosen] = pick.group;
      ++chosen;
    });
    team_.Sync();
    return chosen;
  }

  SEQOPS_HOST_DEVICE void FillSlots(int count) const {
    ForEach(team_, slots_, [&](int s) {
      scratch_.is_in_use[first_ + s] = false;
      if (s >= count) return PutSlot(problem_.out, row_, s, s, EmptySlot());
      const Candidate& candidate = candidates()[scratch_.chosen[first_ + s]];
      Slot slot = Parent(candidate.parent);
      slot.score = candidate.total;
      slot.key = candidate.key;
      slot.frame = candidate.frame;
      PutSlot(problem_.out, row_, s, candidate.parent, slot);
      if (candidate.column == 0) return;
      AddToken(problem_, readings_, row_, s, first_ + candidate.parent,
               candidate.column, problem_.in.rows[row_].now);
    });
    team_.Sync();
    if (team_.rank() == 0) AssignMemories(count);
    team_.Sync();
  }

  // A hypothesis with a new token gets a memory that no other has kept.
  SEQOPS_HOST_DEVICE void AssignMemories(int count) const {
    const State& state = problem_.out.state;
    const int32_t* new_tokens = problem_.out.new_tokens + first_;
    for (int s = 0; s < count; ++s) {
      if (new_tokens[s] < 0) scratch_.is_in_use[state.MemoryOf(row_, s)] = true;
    }
    for (int s = 0, memory = 0; s < count; ++s) {
      if (new_tokens[s] < 0) continue;
      while (scratch_.is_in_use[first_ + memory]) ++memory;
      state.SlotsOf(row_)[s].memory = memory++;
    }
  }

  const Team team_ = {};
  const Problem& problem_;
  const Readings& readings_;
  const BeamScratch& scratch_;
  const int64_t row_;
  const int slots_, columns_;
  // The row's first slot in the batch, which is also its first reading.
  const int64_t first_;
};

}  // namespace seqops::transducer::search::round

#endif  // TF_OPS_OPS_TRANSDUCER_SEARCH_BEAM_H_
