#include "agent/troubleshoot/case_book.h"

namespace ganglion::agent {

void CaseBook::add(std::span<const SliceTally> tallies, int64_t now) {
  std::erase_if(suspects_,
                [&](const Service& service) { return !histories_.at(service).is_suspect(now); });
  if (now - swept_at_ > 5 * nic::kSecond) {
    swept_at_ = now;
    std::erase_if(histories_, [&](const auto& entry) {
      return now - entry.second.last_seen() > kTroubleMemory && !suspects_.contains(entry.first);
    });
  }
  for (const SliceTally& tally : tallies) {
    const size_t room = tally.shows_trouble() ? kMaxServices : kMaxServices / 4 * 3;
    if (histories_.size() >= room && !histories_.contains(tally.service)) {
      ++left_out_;
      continue;
    }
    ServiceHistory& history = histories_[tally.service];
    history.add(tally, now);
    if (!history.is_suspect(now) || suspects_.contains(tally.service)) continue;
    if (suspects_.size() < kMaxSuspects) {
      suspects_.insert(tally.service);
    } else {
      ++left_out_;
    }
  }
}

Suspect CaseBook::describe(const Service& service, Proof proof, int64_t now) const {
  constexpr int kMostNeighbours = 32;
  Suspect suspect = histories_.at(service).describe(service, proof, now);
  const bool is_silent = suspect.signs.symptoms.has_any(
      {Symptom::kSynUnanswered, Symptom::kRefused, Symptom::kDnsUnanswered});
  auto other = histories_.lower_bound({service.host});
  for (int seen = 0;
       other != histories_.end() && other->first.host == service.host && seen < kMostNeighbours;
       ++other, ++seen) {
    if (other->first == service) continue;
    other->second.add_path_signs(suspect.signs, proof, now);
    if (is_silent && other->first.port == 0) suspect.takeover = other->second.change_of_owner(now);
    if (is_silent && other->second.answered_since(now - 2 * nic::kSecond)) {
      suspect.signs.add(Symptom::kHostAnswers,
                        fmt::format("port {} of the same host answers", other->first.port));
    }
  }
  return suspect;
}

std::vector<Suspect> CaseBook::suspects(Proof proof, int64_t now) const {
  std::vector<Suspect> found;
  if (proof == Proof::kRepeated) {
    for (const Service& service : suspects_) found.push_back(describe(service, proof, now));
    return found;
  }
  for (const auto& [service, history] : histories_) {
    if (found.size() < kMaxSuspects) found.push_back(describe(service, proof, now));
  }
  return found;
}

}  // namespace ganglion::agent
