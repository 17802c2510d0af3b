// Adds probabilities that are kept as logarithms.

#ifndef TF_OPS_OPS_TEXT_SEARCH_CPU_LOG_ADD_H_
#define TF_OPS_OPS_TEXT_SEARCH_CPU_LOG_ADD_H_

#include <algorithm>
#include <array>
#include <cmath>

namespace seqops::text::search {

namespace log_add {

inline constexpr int kStepsInOne = 8, kLastStep = 24 * kStepsInOne;

// Taylor's series of log(1 + e^-x) around each step of x. The last is 0.
inline const auto kSeries = [] {
  std::array<std::array<double, 4>, kLastStep + 1> series = {};
  for (int i = 0; i < kLastStep; ++i) {
    const double ratio = std::exp(-(i + 0.5) / kStepsInOne);
    const double p = ratio / (1 + ratio), q = p * (1 - p);
    series[i] = {std::log1p(ratio), -p, q / 2, q * (2 * p - 1) / 6};
  }
  return series;
}();

}  // namespace log_add

// log(e^a + e^b) within 1e-7, where either may be -inf. It has no branch.
inline double LogAdd(double a, double b) {
  using namespace log_add;
  // If both are -inf the gap is NaN, and then this takes the limit.
  const double gap = std::min(1.0 * kLastStep / kStepsInOne, std::abs(a - b));
  const int step = gap * kStepsInOne;
  const double x = gap - (step + 0.5) / kStepsInOne;
  const auto& c = kSeries[step];
  return std::max(a, b) + ((c[0] + c[1] * x) + x * x * (c[2] + c[3] * x));
}

}  // namespace seqops::text::search

#endif  // TF_OPS_OPS_TEXT_SEARCH_CPU_LOG_ADD_H_
