#pragma once

#include <algorithm>
#include <map>
#include <vector>

namespace ganglion::agent {

// Weighted counts over a sample.
template <typename Key>
class Histogram {
 public:
  struct Entry {
    Key key{};
    double share = 0;
  };

  void add(const Key& key, double weight) {
    weights_[key] += weight;
    total_ += weight;
  }

  size_t distinct() const { return weights_.size(); }
  double total() const { return total_; }
  // In the order of the keys.
  const std::map<Key, double>& weights() const { return weights_; }

  // The `count` heaviest keys, heaviest first.
  std::vector<Entry> top(size_t count) const {
    std::vector<Entry> entries;
    entries.reserve(weights_.size());
    for (const auto& [key, weight] : weights_) entries.push_back({key, weight / total_});
    std::stable_sort(entries.begin(), entries.end(),
                     [](const Entry& a, const Entry& b) { return a.share > b.share; });
    entries.resize(std::min(count, entries.size()));
    return entries;
  }

  Entry heaviest() const { return weights_.empty() ? Entry{} : top(1).front(); }

  double share_of_top(size_t count) const {
    double share = 0;
    for (const Entry& entry : top(count)) share += entry.share;
    return share;
  }

 private:
  std::map<Key, double> weights_;
  double total_ = 0;
};

}  // namespace ganglion::agent
