#include <thread>

#include "llm/kernels/kernel_set.h"
#include "llm/transformer/projection.h"
#include "tiny_model.h"

namespace ganglion::llm {
namespace {

using test::fails_with;
using test::must;

class EachType : public ::testing::TestWithParam<TensorType> {};

TEST_P(EachType, LogitsDependOnNeitherBatchNorThreadsNorCache) {
  const Draft draft = tiny_model(GetParam(), "qwen2");
  const std::vector<Token> prompt = random_tokens(21, 1);
  std::vector<Token> sibling = prompt;
  sibling.resize(25, 7);
  sibling[9] ^= 1;
  std::vector<std::vector<float>> by_set;
  for (const KernelSet* kernels : available_kernels()) {
    SCOPED_TRACE(kernels->name);
    const auto model = must(draft.load(kernels));
    const auto adapter = must(tiny_adapter(model->shape(), 8).adapter());
    const std::vector<float>& expected =
        by_set.emplace_back(logits_of(model, prompt, {.adapter = adapter}));
    EXPECT_EQ(logits_of(model, prompt, {.adapter = adapter, .batch = 1}, 2), expected);

    ThreadPool pool(3);
    Session session =
        must(Session::create(model, pool, {.context = 25, .adapter = adapter, .batch = 8}));
    EXPECT_NE(logits_of(session, sibling), expected);
    EXPECT_EQ(logits_of(session, prompt), expected);
    EXPECT_EQ(session.reused_tokens(), 9);

    const std::vector<Token> options = random_tokens(19, 2);
    const std::vector<float> scores = must(session.score(prompt, options));
    EXPECT_EQ(session.reused_tokens(), 20);
    for (size_t i = 0; i < options.size(); ++i) EXPECT_EQ(scores[i], expected[options[i]]);
  }
  // Some sets round activations to 8 bits for quantized matrices.
  for (const std::vector<float>& logits : by_set) {
    EXPECT_LT(largest_difference(logits, by_set.back()), is_quantized(GetParam()) ? 0.15 : 0.01);
  }
}

INSTANTIATE_TEST_SUITE_P(Session, EachType,
                         ::testing::Values(TensorType::kF32, TensorType::kF16, TensorType::kBF16,
                                           TensorType::kQ8_0, TensorType::kQ4_0, TensorType::kQ5_0,
                                           TensorType::kQ4_1, TensorType::kQ5_1, TensorType::kQ4_K,
                                           TensorType::kQ5_K, TensorType::kQ6_K),
                         [](const auto& each) { return std::string(llm::info(each.param).name); });

TEST(Session, NoArchitectureDependsOnBatching) {
  const std::vector<Token> prompt = random_tokens(3 * kTinyWindow, 4);
  for (const char* architecture : {"qwen3", "gemma", "gemma2"}) {
    for (const KernelSet* kernels : available_kernels()) {
      SCOPED_TRACE(std::string(architecture) + " " + std::string(kernels->name));
      const auto model = must(tiny_model(TensorType::kQ8_0, architecture).load(kernels));
      const std::vector<float> expected = logits_of(model, prompt);
      EXPECT_EQ(logits_of(model, prompt, {.batch = 1}), expected);
      ThreadPool pool(2);
      Session session = must(Session::create(model, pool, {.batch = 7}));
      EXPECT_EQ(must(session.score(prompt, std::vector<Token>{5})).at(0), expected[5]);
    }
  }
}

TEST(Session, ASlidingWindowForgetsWhatLiesBeyondIt) {
  Draft draft = tiny_model(TensorType::kF32, "gemma2");
  draft.metadata.set("gemma2.block_count", uint32_t{1});
  std::erase_if(draft.tensors, [](const auto& named) { return named.first.starts_with("blk.1."); });
  const auto model = must(draft.load());
  std::vector<Token> prompt = random_tokens(2 * kTinyWindow + 1, 5);
  const std::vector<float> expected = logits_of(model, prompt);
  prompt[kTinyWindow] = (prompt[kTinyWindow] + 1) % 200;
  EXPECT_EQ(logits_of(model, prompt), expected);
  prompt[kTinyWindow + 1] = (prompt[kTinyWindow + 1] + 1) % 200;
  EXPECT_NE(logits_of(model, prompt), expected);
}

TEST(Session, ScanGivesEachPrefixsLogitsAcrossFullBatches) {
  const auto model = must(tiny_model().load());
  const std::vector<Token> prompt = random_tokens(256, 3);
  ThreadPool pool(2);
  Session session = must(Session::create(model, pool));
  Session stepwise = must(Session::create(model, pool));
  size_t next = 100;
  must(session.scan(prompt, next, [&](size_t position, std::span<const float> logits) {
    EXPECT_EQ(position, next++);
    EXPECT_EQ(largest_difference(logits, logits_of(stepwise, std::span(prompt).first(next))), 0);
  }));
  EXPECT_EQ(next, 256);
}

TEST(Session, ABadPromptIsRefusedAndLeavesTheCacheAlone) {
  const auto model = must(tiny_model().load());
  ThreadPool pool(1);
  EXPECT_EQ(must(Session::create(model, pool, {.context = 999})).context(), 256);
  EXPECT_TRUE(fails_with(Session::create(model, pool, {.batch = 129}).status(), "1 to 128"));
  Session session = must(Session::create(model, pool, {.context = 8}));
  const std::vector<Token> prompt = random_tokens(8, 1);
  const std::vector<float> expected = logits_of(session, prompt);
  EXPECT_TRUE(
      fails_with(session.logits(random_tokens(9, 2)).status(), "9 tokens and the context holds 8"));
  EXPECT_TRUE(fails_with(session.logits({}).status(), "empty"));
  EXPECT_TRUE(fails_with(session.logits(std::vector{1, -1}).status(), "token -1"));
  EXPECT_TRUE(fails_with(session.score(prompt, std::vector{265}).status(), "token 265"));
  EXPECT_EQ(logits_of(session, prompt), expected);
  EXPECT_EQ(session.reused_tokens(), 7);
}

TEST(Session, ThreadsCanShareAModelAndAPool) {
  const std::vector<Token> prompt = random_tokens(30, 1);
  const std::vector<float> expected = logits_of(must(tiny_model().load()), prompt);
  const auto unpacked = must(tiny_model().load());
  ThreadPool pool(2);
  const auto check = [&] {
    Session session = must(Session::create(unpacked, pool));
    EXPECT_EQ(logits_of(session, prompt), expected);
  };
  std::thread other(check);
  check();
  other.join();
}

// Adds 2 * up * down to each of an F32 model's projections.
void merge(Draft& model, const Draft& adapter) {
  for (auto& [name, entry] : model.tensors) {
    if (!adapter.tensors.contains(name + ".lora_a")) continue;
    const auto floats = [](const Draft::Entry& part) {
      return Tensor{part.type, part.rows, part.columns, part.bytes}.to_floats();
    };
    const std::vector<float> down = floats(adapter.tensors.at(name + ".lora_a"));
    const std::vector<float> up = floats(adapter.tensors.at(name + ".lora_b"));
    std::vector<float> weights = floats(entry);
    const size_t rank = up.size() / entry.rows;
    for (size_t i = 0; i < weights.size(); ++i) {
      for (size_t k = 0; k < rank; ++k) {
        weights[i] +=
            2 * up[i / entry.columns * rank + k] * down[k * entry.columns + i % entry.columns];
      }
    }
    std::memcpy(entry.bytes.data(), weights.data(), entry.bytes.size());
  }
}

TEST(Adapter, EqualsTheMergedModelAndLeavesTheBaseAlone) {
  const std::vector<Token> prompt = random_tokens(15, 1);
  const auto base = must(tiny_model(TensorType::kF32).load());
  const std::vector<float> plain = logits_of(base, prompt);
  for (const size_t rank : {8, 16, 20}) {
    Draft adapter = tiny_adapter(base->shape(), rank);
    std::erase_if(adapter.tensors,
                  [](const auto& named) { return named.first.starts_with("blk.1.attn_k"); });
    Draft merged = tiny_model(TensorType::kF32);
    merge(merged, adapter);
    const std::vector<float> adapted =
        logits_of(base, prompt, {.adapter = must(adapter.adapter())});
    EXPECT_LT(largest_difference(adapted, logits_of(must(merged.load()), prompt)), 0.005) << rank;
    EXPECT_GT(largest_difference(adapted, plain), 0.3);
  }
  EXPECT_EQ(logits_of(base, prompt), plain);
}

TEST(Adapter, CanStopAfterTheFirstLayers) {
  Draft shallow = tiny_model();
  shallow.metadata.set("llama.block_count", uint32_t{1});
  std::erase_if(shallow.tensors,
                [](const auto& named) { return named.first.starts_with("blk.1."); });
  Draft adapter = tiny_adapter({}, 8);
  adapter.metadata.set("ganglion.adapter.layers", uint32_t{1});
  const std::vector<Token> prompt = random_tokens(9, 1);
  EXPECT_EQ(logits_of(must(tiny_model().load()), prompt, {.adapter = must(adapter.adapter())}),
            logits_of(must(shallow.load()), prompt));
}

TEST(Adapter, SaysWhyItDoesNotFit) {
  const auto model = must(tiny_model().load());
  EXPECT_EQ(must(tiny_model(TensorType::kQ4_0).load())->fingerprint(), model->fingerprint());
  const auto after = [&](const std::function<void(Draft&)>& edit) {
    Draft draft = tiny_adapter(model->shape(), 8);
    edit(draft);
    const auto adapter = draft.adapter();
    ThreadPool pool(1);
    return adapter.ok() ? Session::create(model, pool, {.adapter = *adapter}).status()
                        : adapter.status();
  };
  const auto with = [&](const char* key, const Metadata::Value& value) {
    return after([&](Draft& draft) { draft.metadata.set(key, value); });
  };
  const auto with_down = [&](size_t rows, size_t columns) {
    return after([&](Draft& draft) {
      draft.add("blk.0.attn_q.weight.lora_a", TensorType::kF16, rows, columns, 1);
    });
  };
  EXPECT_TRUE(with("ganglion.adapter.base_fingerprint", model->fingerprint()).ok());
  EXPECT_TRUE(fails_with(with("ganglion.adapter.base_fingerprint", uint64_t{1}), "another model"));
  EXPECT_TRUE(fails_with(with("ganglion.adapter.layers", uint32_t{3}), "3 layers"));
  EXPECT_TRUE(fails_with(with("general.architecture", std::string("qwen2")), "for a qwen2 model"));
  EXPECT_TRUE(fails_with(with_down(8, 32), "another shape"));
  EXPECT_TRUE(fails_with(with_down(4, 64), "ranks 4 and 8"));
  EXPECT_TRUE(fails_with(after([](Draft& draft) { draft.tensors.erase(draft.tensors.begin()); }),
                         "other half"));
  Shape deeper = model->shape();
  deeper.layers = 3;
  EXPECT_TRUE(fails_with(must(tiny_adapter(deeper, 8).adapter())->fits(*model), "7 tensors"));
  EXPECT_TRUE(fails_with(tiny_model().adapter().status(), "not a LoRA adapter"));
}

}  // namespace
}  // namespace ganglion::llm
