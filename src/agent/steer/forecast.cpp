#include "agent/steer/forecast.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace ganglion::agent::steer {
namespace {

constexpr double kBinSeconds = static_cast<double>(LoadHistory::kBin) / nic::kSecond;
// A step lifts at most two of the four differences between five blocks.
constexpr int64_t kTrendBlocks = 5;
constexpr int64_t kSilentBins = 20;  // Traffic that comes back after these has started anew.
constexpr int64_t kNoiseBins = 40;
constexpr double kStandardErrors = 1.5;
// Under normal noise a median varies 1.57 times as much as a mean, and the median square is 0.455
// of the mean square. The rest allows for how roughly a median gauges the noise.
constexpr double kMedianVarianceFactor = 1.5 * 1.57 / 0.455;

using Rates = std::span<const double>;

double mean_of(Rates rates) {
  return std::accumulate(rates.begin(), rates.end(), 0.0) / static_cast<double>(rates.size());
}

double median_of(Rates rates) {
  std::vector<double> sorted(rates.begin(), rates.end());
  std::sort(sorted.begin(), sorted.end());
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

double growth_in(Rates rates, size_t block, double (*centre)(Rates), double variance_factor) {
  const auto rise = [&](size_t back) {
    const Rates pair = rates.last((back + 2) * block);
    return centre(pair.subspan(block, block)) - centre(pair.first(block));
  };
  double least = rise(0);
  for (size_t back = 1; back < kTrendBlocks - 1; ++back) least = std::min(least, rise(back));
  if (least <= 0) return 0;
  // Second differences take out the trend, and leave six times the variance of a bin.
  std::vector<double> squares;
  for (size_t at = 2; at < rates.size(); ++at) {
    squares.push_back(std::pow(rates[at] - 2 * rates[at - 1] + rates[at - 2], 2));
  }
  const auto bins = static_cast<double>(block);
  if (least <= kStandardErrors * std::sqrt(variance_factor * centre(squares) / 6 / bins)) return 0;
  return std::min(rise(0), 1.5 * least) / (bins * kBinSeconds);
}

}  // namespace

void LoadHistory::add(int64_t time, double bits) {
  const int64_t bin = time / kBin;
  if (bin <= newest_ - kBins || bin < 0) return;
  if (oldest_ < 0 || bin - newest_ > kSilentBins) oldest_ = bin;
  for (newest_ = std::max(newest_, bin - kBins); newest_ < bin;) bits_[++newest_ % kBins] = 0;
  bits_[bin % kBins] += bits;
}

void LoadHistory::spread(int64_t from, int64_t to, double bits) {
  for (int64_t at = std::max(from, to - kBins * kBin); at < to;) {
    const int64_t next = std::min(to, (at / kBin + 1) * kBin);
    add(at, bits * static_cast<double>(next - at) / static_cast<double>(to - from));
    at = next;
  }
}

std::vector<double> LoadHistory::rates_before(int64_t end_bin, int64_t count) const {
  std::vector<double> rates;
  rates.reserve(count);
  for (int64_t bin = end_bin - count; bin < end_bin; ++bin) {
    const bool is_kept = bin >= 0 && bin <= newest_ && bin > newest_ - kBins;
    rates.push_back(is_kept ? bits_[bin % kBins] / kBinSeconds : 0);
  }
  return rates;
}

double LoadHistory::level(int64_t end) const {
  return mean_of(rates_before(end / kBin, kWindow / kBin));
}

double LoadHistory::growth(int64_t end) const {
  // The start of the traffic is no part of a trend.
  const int64_t known = oldest_ < 0 ? 0 : end / kBin - oldest_ - 1;
  double steepest = 0;
  // Short blocks see a steep rise early; long ones see a slow, noisy or stepped one.
  for (const int64_t block : {4, 8, 16, 32}) {
    if (known < kTrendBlocks * block) break;
    const std::vector<double> rates =
        rates_before(end / kBin, std::min(known, std::max(kTrendBlocks * block, kNoiseBins)));
    // Medians see through a sender's stalls, and means see bursts that come more and more often.
    steepest = std::max({steepest, growth_in(rates, block, mean_of, 1),
                         growth_in(rates, block, median_of, kMedianVarianceFactor)});
  }
  return steepest;
}

}  // namespace ganglion::agent::steer
