// It runs on one thread, since a round's few hypotheses take less time than
// waking another.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <tuple>

#include "tf_ops/core/limits.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/text/extend/cpu/reading.h"
#include "tf_ops/ops/text/extend/cpu/scan.h"
#include "tf_ops/ops/text/extend/op.h"
#include "tf_ops/ops/text/search/cpu/scorer.h"

namespace seqops::text::extend {
namespace {

using search::Prefix;
using search::Scorer;
using search::TokenKind;

constexpr double kNever = -kLargestWeight;

// Serves the slots of the rows that have the same hotwords.
class Extender {
 public:
  Extender(const Problem& problem, const search::Settings& settings)
      : problem_(problem),
        settings_(settings),
        scorer_(settings),
        empty_(scorer_.Begin()) {}

  // Writes the outputs of a slot that has a hypothesis, and saves it in
  // `cells`.
  Status Serve(int64_t slot, search::CellWriter& cells) {
    Reading reading = {empty_, problem_.hotword_margin};
    SEQOPS_RETURN_IF_ERROR(Load(slot, reading));
    scorer_.Save(cells);
    scorer_.SavePrefix(reading.prefix, cells);
    cells.Put(int32_t{reading.forfeits});

    Reading ended = reading;
    Terms* terms = problem_.terms + slot * (1 + problem_.choices_of_slot());
    terms[0] = TermsOf(reading, ended.End(scorer_));
    problem_.text_keys[slot] = ended.prefix.text_hash;
    unheard_.clear();
    if (problem_.places[slot] != kWaits) {
      ListCandidates(reading, problem_.log_probs[problem_.places[slot]]);
      Choose(problem_.choices + slot * problem_.choices_of_slot(), terms + 1);
    }
    // The next call learns which choice was taken, but not how likely it was.
    cells.PutCount(unheard_.size());
    cells.PutAll(ViewOf(unheard_));
    return scorer_.status();
  }

 private:
  struct Candidate {
    int32_t token;
    bool is_unheard;
    double log_prob;
    Reading reading;
  };

  static Terms TermsOf(const Reading& reading, std::optional<double> ending) {
    return {reading.sure(), reading.is_promised() ? reading.hoped() : kNever,
            ending.value_or(kNever)};
  }

  // Reads what Serve has saved for a slot's parent, and adds the new token.
  Status Load(int64_t slot, Reading& reading) {
    const int32_t token = problem_.new_tokens[slot];
    bool is_unheard = false;
    if (problem_.prefixes.columns() > 0) {
      search::CellReader reader(problem_.prefixes[problem_.ParentOf(slot)]);
      scorer_.Load(reader);
      reading.prefix = scorer_.LoadPrefix(reader);
      reading.forfeits = reader.Index(2);
      for (int64_t left = reader.Count(); left > 0; --left) {
        is_unheard |= reader.Get<int32_t>() == token;
      }
      if (!reader.ok()) return Damaged(kPrefixes);
    }
    if (token < 0 ||
        reading.Append(token, is_unheard, scorer_, settings_.tables))
      return {};
    SEQOPS_RETURN_IF_ERROR(scorer_.status());
    return Damaged(kNewTokens);
  }

  // Lists the tokens that come within the threshold of the best thing that a
  // hypothesis can do. Under a lexicon that may lead nowhere, and this search
  // cannot go back, so it also lists the likeliest tokens however far behind.
  void ListCandidates(Reading& reading, View<const float> log_probs) {
    Prefix& prefix = reading.prefix;
    candidates_.clear();
    if (log_probs.size() == 0) return;
    double best =
        log_probs[problem_.blank] - problem_.blank_penalty + reading.sure();
    const auto floor = [&] { return best - settings_.weights.beam_threshold; };
    const int32_t likeliest = FindLargest(log_probs);
    const double least_heard =
        double{log_probs[likeliest]} - problem_.hotword_margin;
    if (!prefix.is_sharp) scorer_.Sharpen(prefix);
    const float least_likely = LeastOfLikeliest(log_probs);
    const auto consider = [&](int32_t token) {
      const double log_prob = log_probs[token];
      const double least = log_prob >= least_likely ? kNever : floor();
      const double most = prefix.outlook + prefix.rise[scorer_.KindOf(token)] +
                          scorer_.GainOf(token);
      if (token == problem_.blank || !(log_prob > kNever) ||
          log_prob + most < least)
        return;
      const bool is_unheard = log_prob < least_heard;
      Reading next = reading;
      if (!next.Append(token, is_unheard, scorer_, settings_.tables) ||
          !(log_prob + next.hoped() >= least))
        return;
      best = std::max(best, log_prob + next.sure());
      candidates_.push_back({token, is_unheard, log_prob, next});
    };
    // It goes first, since it raises the floor for the others.
    consider(likeliest);
    // Most tokens are ruled out by their log-probability alone, and never
    // described.
    double most_of_plain = -INFINITY;
    for (int kind = 0; kind < search::kTokenKinds; ++kind) {
      most_of_plain =
          std::max(most_of_plain, prefix.outlook + prefix.rise[kind] +
                                      scorer_.LargestGain(TokenKind(kind)));
      for (const int32_t token : scorer_.RichTokens(TokenKind(kind))) {
        if (token != likeliest) consider(token);
      }
    }
    const double least =
        std::min<double>(floor() - most_of_plain, least_likely);
    for (int32_t token = 0;
         (token = FindAtLeast(log_probs, token, least)) < log_probs.size();
         ++token) {
      if (token != likeliest && !scorer_.IsRich(token)) consider(token);
    }
  }

  // Returns the log-probability from which on a token needs no threshold.
  float LeastOfLikeliest(View<const float> log_probs) const {
    constexpr int64_t kLikeliest = 64;
    if (!settings_.has_lexicon) return INFINITY;
    // It is a heap, whose top is its least.
    std::array<float, kLikeliest> best;
    best.fill(kNever);
    for (const float log_prob : log_probs) {
      if (!(log_prob > best[0])) continue;
      std::pop_heap(best.begin(), best.end(), std::greater());
      best.back() = log_prob;
      std::push_heap(best.begin(), best.end(), std::greater());
    }
    return best[0];
  }

  void Choose(int32_t* choices, Terms* terms) {
    // Without rules any text may end, so the search does not ask.
    const bool has_rules =
        settings_.has_lexicon || settings_.pattern.rows() > 0;
    auto first = candidates_.begin();
    const auto take = [&](auto last, int64_t width, bool with_promise) {
      const auto rank = [&](const Candidate& c) {
        const double added =
            with_promise ? c.reading.hoped() : c.reading.sure();
        return std::tuple(c.log_prob + added, -c.token);
      };
      const int64_t count = std::min<int64_t>(width, last - first);
      std::partial_sort(first, first + count, last,
                        [&](const Candidate& a, const Candidate& b) {
                          return rank(a) > rank(b);
                        });
      for (int64_t k = 0; k < count; ++k, ++first) {
        Reading ended = first->reading;
        if (first->is_unheard) unheard_.push_back(first->token);
        choices[k] = first->token;
        terms[k] = TermsOf(first->reading,
                           has_rules ? ended.End(scorer_) : std::nullopt);
      }
      choices += width, terms += width;
    };
    take(candidates_.end(), settings_.beam_width, /*with_promise=*/false);
    const auto is_promised = [](const Candidate& c) {
      return c.reading.is_promised();
    };
    take(std::partition(first, candidates_.end(), is_promised),
         problem_.promised_width, /*with_promise=*/true);
  }

  const Problem& problem_;
  const search::Settings settings_;
  Scorer scorer_;
  const Prefix empty_;
  HostVector<Candidate> candidates_;
  HostVector<int32_t> unheard_;  // Of a slot's choices.
};

// The prefixes of all slots, end to end.
struct Saved {
  search::CellWriter writer;
  // Where each slot's cells begin, and where the last one's end.
  HostVector<int64_t> limits = {0};
};

// Serves rows [first, last), which have the same hotwords.
Status ServeRows(const Problem& problem, int64_t first, int64_t last,
                 Saved& saved) {
  search::Settings settings = problem.settings;
  std::unique_ptr<Hotwords> hotwords;
  SEQOPS_RETURN_IF_ERROR(problem.hotwords.AddTo(settings, first, hotwords));
  const auto extender = std::make_unique<Extender>(problem, settings);
  for (int64_t slot = first * problem.slots; slot < last * problem.slots;
       ++slot) {
    if (problem.places[slot] != kIsEmpty) {
      SEQOPS_RETURN_IF_ERROR(extender->Serve(slot, saved.writer));
    }
    saved.limits.push_back(saved.writer.cells().size());
  }
  return {};
}

Status Extend(const Problem& problem) {
  const int64_t slots = problem.prefixes.rows(),
                choices = problem.choices_of_slot();
  std::fill_n(problem.text_keys, slots, 0);
  std::fill_n(problem.choices, slots * choices, -1);
  std::fill_n(problem.terms, slots * (1 + choices),
              Terms{kNever, kNever, kNever});
  Saved saved;
  saved.writer.cells().reserve(slots * problem.prefixes.columns());
  const int64_t step = problem.hotwords.rows_differ() ? 1 : problem.batch;
  for (int64_t row = 0; row < problem.batch; row += step) {
    SEQOPS_RETURN_IF_ERROR(ServeRows(problem, row, row + step, saved));
  }
  int64_t width = 0;
  for (int64_t slot = 0; slot < slots; ++slot) {
    width = std::max(width, saved.limits[slot + 1] - saved.limits[slot]);
  }
  const auto written = saved.writer.cells().begin();
  HostVector<int32_t> cells(slots * width);
  for (int64_t slot = 0; slot < slots; ++slot) {
    std::copy(written + saved.limits[slot], written + saved.limits[slot + 1],
              cells.begin() + slot * width);
  }
  return problem.settings.call->Deliver(
      kNextPrefixes, {problem.batch, problem.slots, width}, cells.data());
}

Status Run(const Problem& problem, Workspace&, ThreadPool&) {
  return CatchExhaustion("The search for text",
                         [&] { return Extend(problem); });
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, NoScratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::text::extend
