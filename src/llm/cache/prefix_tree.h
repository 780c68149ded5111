#pragma once

#include <functional>
#include <span>
#include <vector>

#include "llm/kernels/kv_page.h"
#include "llm/token.h"

namespace ganglion::llm {

// The index of room for kPageTokens tokens in the KV cache.
using Block = uint32_t;

// Which tokens each block of the cache holds, as a tree in which a block follows its parent.
//
// Sequences share the full blocks of a common prefix. Only a block that is not full is written to,
// and it has one user, so a sequence that parts from another inside a block gets a copy. Blocks
// that no sequence uses stay in the tree until their room is needed, the stalest leaf first.
class PrefixTree {
 public:
  // One sequence's blocks. Release it before it is destroyed.
  struct Path {
    std::vector<Block> blocks;
    size_t length = 0;  // Tokens.
  };
  struct Match {
    size_t tokens = 0;
    size_t blocks_in_use = 0;  // Full ones, which attaching would not take from available().
  };

  PrefixTree(size_t blocks, std::function<void(Block from, Block to)> copy);

  // The longest cached prefix of `tokens`.
  Match match(std::span<const Token> tokens) const;
  // Gives an empty path that prefix, or its full blocks if there is no room for a copy.
  void attach(Path& path, std::span<const Token> tokens);
  // Makes room for `length` tokens in all. If there is none, changes nothing.
  [[nodiscard]] bool reserve(Path& path, size_t length);
  // Records the next tokens, once they have been written to reserved room.
  void commit(Path& path, std::span<const Token> tokens);
  void release(Path& path);
  // Forgets every block that no path uses.
  void forget();

  // Blocks that no path uses.
  size_t available() const { return available_; }
  uint64_t evictions() const { return evictions_; }

 private:
  struct Node {
    std::vector<Token> tokens;
    std::vector<Block> children;
    Block parent = 0;
    size_t users = 0;  // Never more than its parent's.
    uint64_t released_at = 0;
    bool is_in_tree = false;
  };
  struct Branch {
    Block block = 0;
    size_t shared = 0;
  };

  Block root() const { return static_cast<Block>(nodes_.size() - 1); }
  Block last_of(const Path& path) const {
    return path.blocks.empty() ? root() : path.blocks.back();
  }
  Branch best_child(Block parent, std::span<const Token> tokens) const;
  void use(Path& path, Block block);
  void grow(Path& path);
  Block stalest_leaf() const;
  void remove(Block leaf);

  std::vector<Node> nodes_;
  std::vector<Block> free_;
  std::function<void(Block, Block)> copy_;
  size_t available_;
  uint64_t clock_ = 0;
  uint64_t evictions_ = 0;
};

}  // namespace ganglion::llm
