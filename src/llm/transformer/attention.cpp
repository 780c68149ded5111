#include "llm/transformer/attention.h"

#include <algorithm>
#include <cmath>

#include "llm/format/layout.h"

namespace ganglion::llm {
namespace {

constexpr size_t kSegmentTokens = 4 * kPageTokens;
// With a page, this many rows' queries, scores and sums fill the first-level cache.
constexpr size_t kGroupRows = 24;
// Up to this many groups, each segment is a piece of work by itself.
constexpr size_t kMostSpreadGroups = 4;
constexpr size_t kLineFloats = 16;

}  // namespace

Attention::Attention(const Shape& shape, const KvCache& cache, const KernelSet& kernels,
                     ThreadPool& pool)
    : shape_(shape),
      cache_(cache),
      kernels_(kernels),
      pool_(pool),
      sharers_(shape.heads / shape.kv_heads),
      group_tokens_(std::max<size_t>(kGroupRows / sharers_, 1)),
      group_rows_(group_tokens_ * sharers_) {}

Status Attention::reserve(size_t context, size_t batch) {
  groups_.reserve(batch);
  scratch_floats_ = 2 * partial_floats() + group_rows_ * (cache_.layout().width + kPageTokens);
  const size_t partials = kMostSpreadGroups * shape_.kv_heads * divide_up(context, kSegmentTokens);
  GANGLION_ASSIGN(scratch_, PageBuffer::allocate(pool_.size() * scratch_floats_ * sizeof(float),
                                                 PageBuffer::Pages::kSmall));
  GANGLION_ASSIGN(spread_, PageBuffer::allocate(partials * partial_floats() * sizeof(float),
                                                PageBuffer::Pages::kSmall));
  return {};
}

size_t Attention::segments_of(const Group& group) {
  return divide_up(group.position + group.tokens, kSegmentTokens);
}

size_t Attention::partial_floats() const {
  return round_up(group_rows_ * (cache_.layout().width + sizeof(SoftmaxSum) / sizeof(float)),
                  kLineFloats);
}

Attention::Partial Attention::partial_at(float* memory, size_t index) const {
  float* weighted = memory + index * partial_floats();
  return {weighted, reinterpret_cast<SoftmaxSum*>(weighted + group_rows_ * cache_.layout().width)};
}

Attention::Partial Attention::spread_partial(const Group& group, size_t head,
                                             size_t segment) const {
  return partial_at(spread_.data<float>(), head * segments_ + group.first_segment + segment);
}

float* Attention::scratch_of(size_t thread) const {
  return scratch_.data<float>() + thread * scratch_floats_;
}

float* Attention::query_of(const Pass& pass, size_t row) const {
  return pass.queries + (pass.group.first_query + row / sharers_) * shape_.query_width() +
         (pass.head * sharers_ + row % sharers_) * shape_.head_width;
}

void Attention::plan(std::span<const Run> runs, bool only_wanted) {
  groups_.clear();
  segments_ = group_rows_ = 0;
  size_t query = 0;
  for (const Run& run : runs) {
    const size_t end = run.position + run.tokens.size();
    for (size_t position = only_wanted ? end - run.wanted : run.position; position < end;) {
      const size_t tokens = std::min(group_tokens_, end - position);
      groups_.push_back({run.blocks, position, tokens, query, segments_});
      segments_ += segments_of(groups_.back());
      group_rows_ = std::max(group_rows_, tokens * sharers_);
      position += tokens;
      query += tokens;
    }
  }
  is_spread_ =
      pool_.size() > 1 && groups_.size() <= kMostSpreadGroups && segments_ > groups_.size();
}

void Attention::attend_segment(const Pass& pass, size_t segment, Partial into,
                               float* scratch) const {
  const Group& group = pass.group;
  const size_t width = cache_.layout().width;
  const size_t rows = group.tokens * sharers_;
  std::array<Visible, Shape::kMaxHeads> visible;
  for (size_t row = 0; row < rows; ++row) {
    const size_t end = group.position + row / sharers_ + 1;
    visible[row] = {end - std::min(end, shape_.window_of(pass.layer)), end};
    float* padding = std::copy_n(query_of(pass, row), shape_.head_width, scratch + row * width);
    std::fill_n(padding, width - shape_.head_width, 0.0F);
  }
  std::fill_n(into.weighted, rows * width, 0.0F);
  std::fill_n(into.sums, rows, SoftmaxSum());
  const Queries queries{
      rows,      scratch,       visible.data(),        shape_.attention_scale, shape_.attention_cap,
      into.sums, into.weighted, scratch + rows * width};
  const size_t last = (group.position + group.tokens - 1) / kPageTokens;
  const auto bytes_of = [&](size_t page) {
    return cache_.page(group.blocks[std::min(page, last)], pass.layer, pass.head);
  };
  for (size_t page = std::max(segment * kSegmentTokens, visible[0].first) / kPageTokens;
       page <= last && page * kPageTokens < (segment + 1) * kSegmentTokens; ++page) {
    kernels_.attend({cache_.layout(), bytes_of(page), page * kPageTokens, bytes_of(page + 1)},
                    queries);
  }
}

// Merging a segment that a row cannot see changes none of its bits.
void Attention::merge(Partial into, Partial from, size_t rows) const {
  const size_t width = cache_.layout().width;
  for (size_t row = 0; row < rows; ++row) {
    SoftmaxSum& sum = into.sums[row];
    const SoftmaxSum more = from.sums[row];
    const float shrink = std::exp(-std::abs(sum.largest - more.largest));
    const float ours = sum.largest < more.largest ? shrink : 1;
    const float theirs = sum.largest < more.largest ? 1 : shrink;
    sum = {std::max(sum.largest, more.largest), sum.total * ours + more.total * theirs};
    for (size_t i = row * width; i < (row + 1) * width; ++i)
      into.weighted[i] = into.weighted[i] * ours + from.weighted[i] * theirs;
  }
}

void Attention::write(const Pass& pass, Partial whole) const {
  for (size_t row = 0; row < pass.group.tokens * sharers_; ++row) {
    const float inverse = 1 / whole.sums[row].total;
    const float* weighted = whole.weighted + row * cache_.layout().width;
    float* out = query_of(pass, row);
    for (size_t i = 0; i < shape_.head_width; ++i) out[i] = weighted[i] * inverse;
  }
}

void Attention::attend_whole(size_t layer, float* queries) const {
  pool_.for_each(shape_.kv_heads * groups_.size(), [&](size_t item, size_t thread) {
    const Pass pass{layer, groups_[item % groups_.size()], item / groups_.size(), queries};
    const Partial whole = partial_at(scratch_of(thread), 0);
    const Partial part = partial_at(scratch_of(thread), 1);
    for (size_t segment = 0; segment < segments_of(pass.group); ++segment) {
      attend_segment(pass, segment, segment == 0 ? whole : part,
                     scratch_of(thread) + 2 * partial_floats());
      if (segment > 0) merge(whole, part, pass.group.tokens * sharers_);
    }
    write(pass, whole);
  });
}

void Attention::attend_spread(size_t layer, float* queries) const {
  pool_.for_each(shape_.kv_heads * segments_, [&](size_t item, size_t thread) {
    const Group* group = &groups_.back();
    while (group->first_segment > item % segments_) --group;
    const size_t head = item / segments_;
    const size_t segment = item % segments_ - group->first_segment;
    attend_segment({layer, *group, head, queries}, segment, spread_partial(*group, head, segment),
                   scratch_of(thread));
  });
  pool_.for_each(shape_.kv_heads * groups_.size(), [&](size_t item, size_t) {
    const Pass pass{layer, groups_[item % groups_.size()], item / groups_.size(), queries};
    const Partial whole = spread_partial(pass.group, pass.head, 0);
    for (size_t segment = 1; segment < segments_of(pass.group); ++segment)
      merge(whole, spread_partial(pass.group, pass.head, segment), pass.group.tokens * sharers_);
    write(pass, whole);
  });
}

void Attention::attend(size_t layer, float* queries) const {
  if (is_spread_) return attend_spread(layer, queries);
  attend_whole(layer, queries);
}

}  // namespace ganglion::llm
