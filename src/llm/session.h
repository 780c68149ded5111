#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "llm/adapter.h"
#include "llm/cache/prefix_tree.h"
#include "llm/model.h"
#include "llm/observer.h"
#include "llm/thread_pool.h"

namespace ganglion::llm {

class Runner;

constexpr size_t kMaxCacheTokens = 1 << 24;

struct SessionOptions {
  static constexpr size_t kMaxBatch = 128;

  size_t context = 2048;  // The longest prompt. Lowered to the model's own limit.
  std::shared_ptr<const Adapter> adapter;
  size_t batch = kMaxBatch;  // Tokens in one pass over the weights.
  // Room for all sequences, and for the prefixes of earlier ones. Raised to the context.
  size_t cache_tokens = 0;
  bool has_byte_cache = false;  // 8-bit keys and values, in place of F16.
  bool uses_shortlist = false;  // Exact logits only for the likeliest tokens of a cheaper head.
};

// Runs one prompt at a time; a Batcher runs several, and generates. Not thread-safe.
//
// Every call takes the whole prompt and computes only what follows the longest prefix
// that is in the cache. Results are the same to the bit for any batch size, thread count and
// cached prefix. An empty or overlong prompt, or an unknown token, is an error that changes
// nothing.
class Session {
 public:
  // `pool` must outlive the session. Fails if the adapter does not fit the model.
  static Result<Session> create(std::shared_ptr<const Model> model, ThreadPool& pool,
                                const SessionOptions& options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  // The logit of every token that could follow. Valid until the next call.
  Result<std::span<const float>> logits(std::span<const Token> prompt);

  // logits(prompt)[option] for each option, without computing the other rows.
  Result<std::vector<float>> score(std::span<const Token> prompt, std::span<const Token> options);

  // Calls visit(position, logits after prompt[position]) for each position from `first` on.
  Status scan(std::span<const Token> prompt, size_t first,
              const std::function<void(size_t, std::span<const float>)>& visit);

  // Runs the whole prompt through every layer for `observer` to see, and computes no logits.
  Status observe(std::span<const Token> prompt, Observer& observer);

  // Repacks now the weights that the first prompt would otherwise wait for. score() does not need
  // the output head.
  void warm_up(bool with_head = true);

  // Empties the cache.
  void reset();
  // How many tokens of the last prompt came from the cache.
  size_t reused_tokens() const { return reused_; }
  size_t context() const;
  const Model& model() const;

 private:
  explicit Session(std::unique_ptr<Runner> runner);
  Status begin(std::span<const Token> prompt, size_t first_wanted);
  size_t advance(std::span<const Token> prompt, size_t first_wanted, Observer* observer = nullptr);

  std::unique_ptr<Runner> runner_;
  PrefixTree::Path path_;
  size_t reused_ = 0;
};

}  // namespace ganglion::llm
