#include "models/recipe.h"

#include <atomic>
#include <filesystem>
#include <thread>

#include "shrink_helpers.h"

namespace ganglion::models {
namespace {

using llm::bytes_of;
using llm::Draft;
using test::fails_with;
using test::must;

class Recipes : public ::testing::Test {
 protected:
  Recipes() { recipe.metadata.set("ganglion.adapter.base_fingerprint", base->fingerprint()); }

  void keep(size_t layer, const Selection& channels) {
    recipe.tensors[fmt::format("blk.{}.ffn_keep", layer)] =
        vector_of({channels.begin(), channels.end()});
  }
  Result<ModelPtr> apply(std::string_view tag = "f32") const {
    GANGLION_ASSIGN(const Recipe parsed, Recipe::parse(bytes_of(recipe.bytes())));
    std::string bytes;
    GANGLION_TRY(parsed.apply(base_path, tag, append_to(bytes)));
    return load_bytes(bytes);
  }
  Result<std::string> decide(uint32_t version = 0) const {
    Draft changed = recipe;
    changed.metadata.set("ganglion.decision.version", version);
    return decision_model(store, base_path, bytes_of(changed.bytes()));
  }

  test::TempDir home;
  Store store{home.path()};
  Draft draft = deep_model(3);
  std::string base_path = home.write("base.gguf", draft.bytes());
  ModelPtr base = must(llm::Model::load(base_path));
  Draft recipe = llm::tiny_adapter(base->shape(), 20);
  std::vector<llm::Token> prompt = llm::random_tokens(9, 1);
};

TEST_F(Recipes, APlainAdapterIsMergedAndKeepsItsLeadingLayers) {
  recipe.metadata.set("ganglion.adapter.layers", uint32_t{2});
  const ModelPtr result = must(apply());
  EXPECT_EQ(result->shape().layers, 2);
  const auto adapted = logits_of(base, prompt, {.adapter = must(recipe.adapter())});
  EXPECT_LT(llm::largest_difference(logits_of(result, prompt), adapted), 0.01);
}

TEST_F(Recipes, PruningEqualsSilencingTheSameLayersAndChannels) {
  Random random(1);
  Draft silenced = draft;
  Draft adapter = recipe;
  recipe.metadata.set("ganglion.recipe.layers", std::vector<int32_t>{0, 2});
  const auto silence = [&](const std::string& name, const Selection& kept) {
    zero_other_columns(silenced.tensors.at(name), kept);
    Draft::Entry& half = adapter.tensors.at(name + ".lora_a");
    half.bytes =
        vector_of(llm::Tensor{half.type, half.rows, half.columns, half.bytes}.to_floats()).bytes;
    half.type = llm::TensorType::kF32;
    zero_other_columns(half, kept);
  };
  silence("blk.1.attn_output.weight", {});
  silence("blk.1.ffn_down.weight", {});
  for (const size_t layer : {0, 2}) {
    const Selection kept = random_selection(32, 96, random);
    keep(layer, kept);
    silence(fmt::format("blk.{}.ffn_down.weight", layer), kept);
  }
  const ModelPtr result = must(apply());
  EXPECT_EQ(result->shape().layers, 2);
  EXPECT_EQ(result->shape().ffn_width, 32);
  const auto expected =
      logits_of(must(silenced.load()), prompt, {.adapter = must(adapter.adapter())});
  EXPECT_LT(llm::largest_difference(logits_of(result, prompt), expected), 0.01);
}

TEST_F(Recipes, TheImportanceFollowsItsChannelAndLayer) {
  recipe.metadata.set("ganglion.recipe.layers", std::vector<int32_t>{2});
  Selection kept = selected({}, 96);
  kept.erase(kept.begin(), kept.begin() + 64);
  keep(2, kept);
  const auto error_of_column_5 = [&] {
    const auto down = [](const ModelPtr& model) {
      return file_of(*model).tensors.at("blk.0.ffn_down.weight").to_floats();
    };
    const auto exact = down(must(apply()));
    const auto rounded = down(must(apply("q4_0")));
    double error = 0;
    for (size_t i = 5; i < exact.size(); i += 32) error += std::abs(exact[i] - rounded[i]);
    return error;
  };
  const double unweighted = error_of_column_5();
  std::vector<float> importance(96, 1);
  importance[64 + 5] = 1e4;
  recipe.tensors["blk.2.ffn_down.weight.in_sum2"] = vector_of(importance);
  EXPECT_LT(error_of_column_5(), unweighted / 3);
}

TEST_F(Recipes, OnlyDecisionKeysAreCopiedAndAResultIsNoBase) {
  recipe.metadata.set("ganglion.decision.temperature", 1.5F);
  const ModelPtr result = must(apply("q8_0"));
  const llm::Metadata metadata = file_of(*result).metadata;
  EXPECT_EQ(must(metadata.number("ganglion.decision.temperature")), 1.5);
  EXPECT_TRUE(*metadata.find<bool>(kTunedKey));
  EXPECT_FALSE(metadata.has("ganglion.adapter.base_fingerprint"));
  EXPECT_EQ(must(Recipe::parse(bytes_of(recipe.bytes()))).fits(*result).code(), Code::kMismatch);
}

TEST_F(Recipes, NamesWhatIsWrong) {
  const Draft sound = recipe;
  const auto refused = [&](Code code, std::string_view words) {
    const Status status = apply().status();
    recipe = sound;
    EXPECT_EQ(status.code(), code) << words;
    EXPECT_TRUE(fails_with(status, words));
  };
  const auto layers = [&](std::vector<int32_t> list) {
    recipe.metadata.set("ganglion.recipe.layers", std::move(list));
  };
  layers({1, 1});
  refused(Code::kInvalid, "ascending");
  layers({-1});
  refused(Code::kInvalid, "holds -1");
  layers({3});
  refused(Code::kMismatch, "layer 3");
  layers({1});
  recipe.metadata.set("ganglion.adapter.layers", uint32_t{1});
  refused(Code::kInvalid, "contradicts");
  keep(0, selected({}, 32));
  refused(Code::kInvalid, "layer 1 lacks");
  for (const size_t layer : {0, 1, 2}) keep(layer, selected({}, layer == 2 ? 64 : 32));
  refused(Code::kInvalid, "layer 2 keeps 64");
  for (const size_t layer : {0, 1, 2}) keep(layer, selected({}, 33));
  refused(Code::kInvalid, "multiple of 16");
  for (const size_t layer : {0, 1, 2}) keep(layer, selected({}, 112));
  refused(Code::kMismatch, "channel 111");
  recipe.tensors["blk.0.ffn_keep"] = vector_of({0.5F});
  refused(Code::kInvalid, "0.5 is not");
  recipe.tensors["blk.x.ffn_keep"] = vector_of({0});
  refused(Code::kInvalid, "names no layer");
  recipe.tensors["blk.0.attn_q.weight.in_sum2"] = vector_of(std::vector<float>(64, NAN));
  refused(Code::kInvalid, "not finite");
  recipe.tensors["blk.0.attn_q.weight.in_sum2"] = vector_of({1, 2});
  refused(Code::kMismatch, "2 columns");
}

TEST_F(Recipes, ACorruptRecipeIsRefusedOrGivesAModelThatLoads) {
  recipe.tensors.clear();
  recipe.metadata.set("ganglion.recipe.layers", std::vector<int32_t>{1});
  keep(1, selected({}, 32));
  recipe.tensors["blk.1.ffn_down.weight.in_sum2"] = vector_of(std::vector<float>(96, 1));
  const std::string sound = recipe.bytes();
  Random random(2);
  int applied = 0;
  for (int round = 0; round < 300; ++round) {
    const auto parsed = Recipe::parse(bytes_of(llm::corrupted(sound, sound.size(), random)));
    if (!parsed.ok() || !parsed->fits(*base).ok()) continue;
    EXPECT_EQ(load_bytes(rewritten(*base, parsed->edits()))->shape().width, 64);
    ++applied;
  }
  EXPECT_GT(applied, 20);
  EXPECT_LT(applied, 200);
}

TEST_F(Recipes, TheDecisionModelIsMadeOnceForEachRecipeAndBase) {
  std::atomic<int> makers = 0;
  const std::string bytes = recipe.bytes();
  std::vector<std::string> paths(4);
  {
    std::vector<std::jthread> callers;
    callers.reserve(paths.size());
    for (std::string& path : paths) {
      callers.emplace_back([&] {
        bool made = false;
        const auto result =
            decision_model(store, base_path, bytes_of(bytes),
                           [&](std::string_view, uint64_t, uint64_t) { made = true; });
        path = result.ok() ? *result : result.status().message();
        makers += made ? 1 : 0;
      });
    }
  }
  EXPECT_EQ(makers, 1);
  EXPECT_EQ(paths, std::vector(4, must(store.find({.model = "decision"})).path));
  EXPECT_EQ(logits_of(must(llm::Model::load(paths[0])), prompt),
            logits_of(must(apply("q8_0")), prompt));

  const std::string before = must(decide());
  EXPECT_NE(before, paths[0]);
  std::filesystem::rename(home.write("next", draft.bytes()), base_path);
  EXPECT_NE(must(decide()), before);
}

TEST_F(Recipes, OnlyTheDecisionModelsUsedLastAreKept) {
  const std::string favourite = must(decide());
  const std::string users = home.write("models/ganglion+decision@mine.gguf", "");
  const std::string draft_left =
      home.write("models/ganglion+decision@0123456789abcdef.gguf.draft", "");
  for (uint32_t version = 1; version < 6; ++version) {
    must(decide(version));
    ASSERT_TRUE(std::filesystem::exists(favourite));
    must(decide());
  }
  EXPECT_EQ(must(store.list()).size(), kKeptDecisionModels + 1);
  EXPECT_TRUE(std::filesystem::exists(users));
  EXPECT_FALSE(std::filesystem::exists(draft_left));
}

TEST_F(Recipes, AnotherBaseIsAMismatchAndStoresNothing) {
  recipe.metadata.set("ganglion.adapter.base_fingerprint", base->fingerprint() + 1);
  EXPECT_EQ(decide().status().code(), Code::kMismatch);
  EXPECT_TRUE(must(store.list()).empty());
  EXPECT_EQ(decision_model(store, base_path, bytes_of("junk")).status().code(), Code::kInvalid);
}

}  // namespace
}  // namespace ganglion::models
