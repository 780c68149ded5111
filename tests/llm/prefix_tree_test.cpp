#include "llm/cache/prefix_tree.h"

#include <gtest/gtest.h>

#include <array>

#include "base/random.h"

namespace ganglion::llm {
namespace {

using Tokens = std::vector<Token>;

// A cache whose every place holds a hash of the tokens up to it, as keys and values in effect do.
struct FakeCache {
  explicit FakeCache(size_t blocks)
      : places(blocks), tree(blocks, [this](Block from, Block to) {
          places[to] = places[from];
          ++copies;
        }) {}

  // Checks what the path holds of `tokens`, and writes the rest.
  bool run(PrefixTree::Path& path, const Tokens& tokens) {
    if (!tree.reserve(path, tokens.size())) return false;
    uint64_t hash = 0;
    for (size_t at = 0; at < tokens.size(); ++at) {
      hash = mix64(hash + 1 + static_cast<uint64_t>(tokens[at]));
      uint64_t& place = places[path.blocks[at / kPageTokens]][at % kPageTokens];
      if (at >= path.length) place = hash;
      if (place != hash) throw std::runtime_error("a path holds another prefix");
    }
    tree.commit(path, std::span(tokens).subspan(path.length));
    return true;
  }

  size_t reused_by(const Tokens& tokens) {
    PrefixTree::Path path;
    tree.attach(path, tokens);
    const size_t reused = path.length;
    EXPECT_TRUE(run(path, tokens));
    tree.release(path);
    return reused;
  }

  std::vector<std::array<uint64_t, kPageTokens>> places;
  PrefixTree tree;
  size_t copies = 0;
};

Tokens two_runs(size_t shared, size_t own, Token token) {
  Tokens tokens(shared, 0);
  tokens.resize(shared + own, token);
  return tokens;
}

TEST(PrefixTree, KeepsBranchesUntilTheirRoomIsNeededAndThenDropsTheStalest) {
  FakeCache cache(5);
  EXPECT_EQ(cache.reused_by(two_runs(70, 100, 1)), 0);
  EXPECT_EQ(cache.reused_by(two_runs(70, 100, 2)), 70);
  EXPECT_EQ(cache.reused_by(two_runs(70, 101, 1)), 170);
  EXPECT_EQ(cache.copies, 1);
  EXPECT_EQ(cache.tree.evictions(), 0);
  EXPECT_EQ(cache.reused_by(two_runs(70, 100, 3)), 70);
  EXPECT_EQ(cache.tree.evictions(), 2);
  EXPECT_EQ(cache.tree.match(two_runs(70, 100, 1)).tokens, 170);
  EXPECT_EQ(cache.tree.match(two_runs(70, 100, 2)).tokens, 70);
  cache.tree.forget();
  EXPECT_EQ(cache.reused_by(two_runs(70, 100, 1)), 0);
}

TEST(PrefixTree, NoSequenceEverSeesAnothersTokens) {
  constexpr size_t kBlocks = 9;
  FakeCache cache(kBlocks);
  Random random(1);
  std::array<PrefixTree::Path, 4> paths;
  std::array<Tokens, 4> texts;
  size_t reused = 0;
  size_t refused = 0;
  for (int round = 0; round < 3000; ++round) {
    const size_t which = random.below(paths.size());
    Tokens& text = texts[which];
    if (random.chance(0.5)) {
      cache.tree.release(paths[which]);
      text = Tokens(texts[random.below(texts.size())]);
      text.resize(random.below(text.size() + 1));
      const size_t expected = cache.tree.match(text).tokens;
      cache.tree.attach(paths[which], text);
      EXPECT_GE(paths[which].length, expected / kPageTokens * kPageTokens);
      reused += paths[which].length;
    }
    for (uint32_t more = random.below(90); more > 0; --more) text.push_back(random.chance(0.05));
    if (!cache.run(paths[which], text)) {
      ++refused;
      text.resize(paths[which].length);
    }
  }
  EXPECT_GT(reused, 30000);
  EXPECT_GT(refused, 30);
  for (PrefixTree::Path& path : paths) cache.tree.release(path);
  EXPECT_EQ(cache.tree.available(), kBlocks);
}

}  // namespace
}  // namespace ganglion::llm
