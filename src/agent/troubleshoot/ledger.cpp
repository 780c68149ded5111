#include "agent/troubleshoot/ledger.h"

#include <algorithm>
#include <bit>

namespace ganglion::agent {

bool SliceTally::shows_trouble() const {
  return std::any_of(counts.begin() + kResent, counts.end(), [](uint32_t n) { return n > 0; });
}

void SliceTally::overlay(const SliceTally& other) {
  if (other.shows_trouble()) client = other.client;
  if (other.counts[kZeroWindows] > 0) receiver = other.receiver;
  if (other.counts[kRivalOwners] + other.counts[kNewOwners] > 0) owners = other.owners;
  for (size_t at = 0; at < kEventCount; ++at) counts[at] = std::max(counts[at], other.counts[at]);
  for (size_t at = 0; at < kPeakCount; ++at) peaks[at] = std::max(peaks[at], other.peaks[at]);
}

SliceTally& Ledger::count(const Service& service, nic::Address client, SliceTally::Event event,
                          uint32_t amount) {
  constexpr size_t kSlots = 2 * kMaxServices;
  constexpr int kMostSteps = 32;
  const bool is_trouble = event >= SliceTally::kResent;
  size_t at = hash_of(service.host, service.port) % kSlots;
  for (int step = 0; step < kMostSteps; ++step, at = (at + 1) % kSlots) {
    if (slots_[at] == 0) {
      if (tallies_.size() >= (is_trouble ? kMaxServices : kMaxServices / 4 * 3)) break;
      tallies_.push_back({service, client});
      slots_[at] = static_cast<uint16_t>(tallies_.size());
    }
    SliceTally& tally = tallies_[slots_[at] - 1];
    if (tally.service != service) continue;
    tally.counts[event] += amount;
    if (is_trouble) tally.client = client;
    return tally;
  }
  ++left_out_;
  return overflow_;
}

std::vector<SliceTally> Ledger::take() {
  std::vector<SliceTally> taken = tallies_;
  if (!taken.empty()) std::fill(slots_.begin(), slots_.end(), 0);
  tallies_.clear();
  return taken;
}

bool Acquaintance::minds_failure(const Service& service, nic::Address client, int64_t now) {
  constexpr int64_t kMemory = 60 * nic::kSecond;
  constexpr int kMostFailingServices = 8;
  // Scanners try each port up to twice.
  constexpr uint64_t kInsistence = 3;
  if (has_worked(service)) return true;
  const uint64_t key = key_of(service);
  Knocks& spread = by_client_.claim(hash_of(client, 0));
  if (now - spread.time > kMemory) spread = {spread.tag, 0, now};
  spread.value |= uint64_t{1} << (key >> 58);
  if (std::popcount(spread.value) > kMostFailingServices) return false;
  Knocks& knocks = by_pair_.claim(hash_of(client, key));
  if (now - knocks.time > kMemory) knocks.value = 0;
  knocks.time = now;
  return ++knocks.value >= kInsistence;
}

bool TrackingContext::covers(nic::Address one, nic::Address other) const {
  return protect.empty() || std::any_of(protect.begin(), protect.end(), [&](const nic::Prefix& p) {
           return p.contains(one) || p.contains(other);
         });
}

}  // namespace ganglion::agent
