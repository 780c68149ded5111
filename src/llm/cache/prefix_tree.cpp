#include "llm/cache/prefix_tree.h"

#include <algorithm>

#include "llm/format/layout.h"

namespace ganglion::llm {
namespace {

// Losing this many cached tokens costs less than keeping them in a block of their own.
constexpr size_t kExpendableTokens = 4;

}  // namespace

PrefixTree::PrefixTree(size_t blocks, std::function<void(Block, Block)> copy)
    : nodes_(blocks + 1), copy_(std::move(copy)), available_(blocks) {
  for (size_t block = blocks; block-- > 0;) free_.push_back(static_cast<Block>(block));
}

// Of equals the shortest, which is the likeliest to be taken over without a copy.
PrefixTree::Branch PrefixTree::best_child(Block parent, std::span<const Token> tokens) const {
  Branch best;
  for (const Block child : nodes_[parent].children) {
    const size_t shared = common_prefix(nodes_[child].tokens, tokens);
    if (shared > best.shared ||
        (shared == best.shared && nodes_[child].tokens.size() < nodes_[best.block].tokens.size()))
      best = {child, shared};
  }
  return best;
}

PrefixTree::Match PrefixTree::match(std::span<const Token> tokens) const {
  Match found;
  for (Branch branch{root()};;) {
    branch = best_child(branch.block, tokens.subspan(found.tokens));
    found.tokens += branch.shared;
    if (branch.shared < kPageTokens) return found;
    found.blocks_in_use += nodes_[branch.block].users > 0 ? 1 : 0;
  }
}

void PrefixTree::attach(Path& path, std::span<const Token> tokens) {
  Branch branch = best_child(root(), tokens);
  while (branch.shared == kPageTokens) {
    use(path, branch.block);
    path.length += kPageTokens;
    branch = best_child(branch.block, tokens.subspan(path.length));
  }
  if (branch.shared == 0 || available_ == 0) return;
  Node& source = nodes_[branch.block];
  if (source.users == 0 && source.children.empty() &&
      source.tokens.size() <= branch.shared + kExpendableTokens) {
    source.tokens.clear();
    use(path, branch.block);
  } else {
    grow(path);
    // If the source itself was evicted to make room, its content is still in place.
    if (path.blocks.back() != branch.block) copy_(branch.block, path.blocks.back());
  }
  commit(path, tokens.subspan(path.length, branch.shared));
}

bool PrefixTree::reserve(Path& path, size_t length) {
  const size_t blocks = divide_up(length, kPageTokens);
  if (blocks > path.blocks.size() + available_) return false;
  while (path.blocks.size() < blocks) grow(path);
  return true;
}

void PrefixTree::commit(Path& path, std::span<const Token> tokens) {
  for (const Token token : tokens)
    nodes_[path.blocks[path.length++ / kPageTokens]].tokens.push_back(token);
}

void PrefixTree::release(Path& path) {
  ++clock_;
  for (; !path.blocks.empty(); path.blocks.pop_back()) {
    Node& node = nodes_[path.blocks.back()];
    node.released_at = clock_;
    if (--node.users == 0) ++available_;
    if (node.tokens.empty()) remove(path.blocks.back());
  }
  path.length = 0;
}

void PrefixTree::forget() {
  while (free_.size() < available_) remove(stalest_leaf());
  std::sort(free_.begin(), free_.end(), std::greater());  // The lowest have been touched already.
}

void PrefixTree::use(Path& path, Block block) {
  if (nodes_[block].users++ == 0) --available_;
  path.blocks.push_back(block);
}

// Some block is available.
void PrefixTree::grow(Path& path) {
  if (free_.empty()) {
    remove(stalest_leaf());
    ++evictions_;
  }
  const Block block = free_.back();
  free_.pop_back();
  Node& node = nodes_[block];
  node.tokens.reserve(kPageTokens);
  node.is_in_tree = true;
  node.parent = last_of(path);
  nodes_[node.parent].children.push_back(block);
  use(path, block);
}

Block PrefixTree::stalest_leaf() const {
  Block stalest = root();
  for (Block block = 0; block < root(); ++block) {
    const Node& node = nodes_[block];
    if (node.is_in_tree && node.users == 0 && node.children.empty() &&
        (stalest == root() || node.released_at < nodes_[stalest].released_at))
      stalest = block;
  }
  return stalest;
}

void PrefixTree::remove(Block leaf) {
  Node& node = nodes_[leaf];
  std::erase(nodes_[node.parent].children, leaf);
  node.tokens.clear();
  node.is_in_tree = false;
  free_.push_back(leaf);
}

}  // namespace ganglion::llm
