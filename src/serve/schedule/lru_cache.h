#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "base/metrics.h"

namespace ganglion::serve {

// Keeps the most recently used values that fit a number of bytes. Thread-safe.
template <typename Value>
class LruCache {
 public:
  // `name` labels its metrics.
  LruCache(const std::string& name, size_t capacity)
      : capacity_(capacity),
        hits_("ganglion_cache_hits_total", "Lookups that a cache answered", {{"cache", name}}),
        misses_("ganglion_cache_misses_total", "Lookups that it did not", {{"cache", name}}),
        evictions_("ganglion_cache_evictions_total", "Entries that gave way", {{"cache", name}}) {}

  // Null if it is not there.
  std::shared_ptr<Value> find(std::string_view key) {
    const std::lock_guard lock(mutex_);
    const auto found = index_.find(key);
    (found == index_.end() ? misses_ : hits_).add();
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->value;
  }

  // It counts as no use.
  bool has(std::string_view key) const {
    const std::lock_guard lock(mutex_);
    return index_.contains(key);
  }

  // Replaces any value of that key. One that is larger than the whole cache is not kept.
  void put(std::string key, std::shared_ptr<Value> value, size_t bytes) {
    constexpr size_t kOverhead = 256;
    const std::lock_guard lock(mutex_);
    if (const auto old = index_.find(key); old != index_.end()) remove(old->second);
    bytes = std::min(bytes, capacity_) + key.capacity() + kOverhead;
    if (bytes > capacity_) return;
    for (; bytes_ + bytes > capacity_; evictions_.add()) remove(std::prev(entries_.end()));
    entries_.push_front({std::move(key), std::move(value), bytes});
    index_.emplace(entries_.front().key, entries_.begin());
    bytes_ += bytes;
  }

  size_t bytes() const {
    const std::lock_guard lock(mutex_);
    return bytes_;
  }

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<Value> value;
    size_t bytes;
  };
  using Place = typename std::list<Entry>::iterator;

  void remove(Place entry) {
    bytes_ -= entry->bytes;
    index_.erase(entry->key);
    entries_.erase(entry);
  }

  const size_t capacity_;
  Counter hits_;
  Counter misses_;
  Counter evictions_;
  mutable std::mutex mutex_;
  std::list<Entry> entries_;  // Newest first.
  std::unordered_map<std::string_view, Place> index_;
  size_t bytes_ = 0;
};

}  // namespace ganglion::serve
