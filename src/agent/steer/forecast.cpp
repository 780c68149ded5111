#include "agent/steer/forecast.h"

#include <algorithm>
#include <cmath>

namespace ganglion::agent::steer {
namespace {

constexpr double kBinSeconds = static_cast<double>(LoadHistory::kBin) / nic::kSecond;
// A step lifts at most two of the four differences between five blocks.
constexpr int64_t kTrendBlocks = 5;
constexpr int64_t kSilentBins = 20;  // Traffic that comes back after these has started anew.
constexpr int64_t kNoiseBins = 40;
constexpr double kStandardErrors = 1.5;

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

double LoadHistory::rate_in(int64_t bin) const {
  return bin < 0 || bin > newest_ || bin <= newest_ - kBins ? 0 : bits_[bin % kBins] / kBinSeconds;
}

double LoadHistory::mean(int64_t end_bin, int64_t count) const {
  double sum = 0;
  for (int64_t bin = end_bin - count; bin < end_bin; ++bin) sum += rate_in(bin);
  return sum / static_cast<double>(count);
}

double LoadHistory::level(int64_t end) const { return mean(end / kBin, kWindow / kBin); }

double LoadHistory::growth_over(int64_t end_bin, int64_t block) const {
  // The start of the traffic is no part of a trend.
  const int64_t known = end_bin - oldest_ - 1;
  if (oldest_ < 0 || known < kTrendBlocks * block) return 0;
  // Second differences take out the trend, and leave six times the variance of a bin.
  const int64_t count = std::min(known, std::max(kTrendBlocks * block, kNoiseBins)) - 2;
  double squares = 0;
  for (int64_t bin = end_bin - count; bin < end_bin; ++bin) {
    squares += std::pow(rate_in(bin) - 2 * rate_in(bin - 1) + rate_in(bin - 2), 2);
  }
  const double error = std::sqrt(squares / static_cast<double>(6 * count * block));
  const auto rise = [&](int64_t back) {
    return mean(end_bin - back * block, block) - mean(end_bin - (back + 1) * block, block);
  };
  double least = rise(0);
  for (int64_t back = 1; back < kTrendBlocks - 1; ++back) least = std::min(least, rise(back));
  if (least <= kStandardErrors * error) return 0;
  return std::min(rise(0), 1.5 * least) / (static_cast<double>(block) * kBinSeconds);
}

double LoadHistory::growth(int64_t end) const {
  // Short blocks see a steep rise early; long ones see a slow, noisy or stepped one.
  double steepest = 0;
  for (const int64_t block : {4, 8, 16, 32}) {
    steepest = std::max(steepest, growth_over(end / kBin, block));
  }
  return steepest;
}

}  // namespace ganglion::agent::steer
