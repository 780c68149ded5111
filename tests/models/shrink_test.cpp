#include <algorithm>
#include <cmath>
#include <numeric>

#include "llm/text/utf8.h"
#include "llm/transformer/projection.h"
#include "models/shrink/passages.h"
#include "models/shrink/pruning.h"
#include "models/shrink/quality.h"
#include "models/shrink/vocabulary_trim.h"
#include "shrink_helpers.h"

namespace ganglion::models {
namespace {

using llm::Draft;
using llm::TensorType;
using test::fails_with;
using test::must;

constexpr std::string_view kText = "A cab took 12 of us to the abc, and back again after dark.";

std::string random_text(size_t pieces, Random& random) {
  std::string text;
  while (pieces-- > 0)
    text +=
        random.pick({"a", "b", "c", "abc", " ", "12", "\n", "\u00e9", "\U0001f600", "<|im_end|>"});
  return text;
}

class Shrink : public ::testing::Test {
 protected:
  Activations activations_of(const ModelPtr& model, std::string_view text = kText) {
    return must(measure_activations(model, nullptr, text, pool));
  }
  Quality compare(const ModelPtr& model, const Edits& edits, std::string_view text = kText) {
    return must(compare_quality({model, load_bytes(rewritten(*model, edits))}, text, pool));
  }

  llm::ThreadPool pool{1};
  Random random{5};
};

TEST_F(Shrink, NoEditsChangeNoTensorAndDropStorageKeys) {
  Draft draft = llm::tiny_model(TensorType::kQ4_K, "qwen2");
  draft.metadata.set("split.count", uint32_t{1});
  const ModelPtr result = load_bytes(rewritten(*must(draft.load()), {}));
  const llm::Gguf file = file_of(*result);
  EXPECT_FALSE(file.metadata.has("split.count"));
  ASSERT_EQ(file.tensors.size(), draft.tensors.size());
  for (const auto& [name, tensor] : file.tensors)
    EXPECT_TRUE(std::ranges::equal(tensor.bytes, draft.tensors.at(name).bytes)) << name;
}

TEST_F(Shrink, Q4KMMixesTypesAndFallsBackWhereBlocksDoNotFit) {
  const ModelPtr model = must(llm::tiny_model(TensorType::kQ6_K, "qwen2").load());
  const Edits edits{.channels = {{0, selected({}, 96)}, {1, selected({}, 96)}},
                    .type = must(FileType::named("Q4_K_M"))};
  const std::string bytes = rewritten(*model, edits);
  EXPECT_TRUE(bytes == rewritten(*model, edits, 3));
  const llm::Gguf file = must(llm::parse_gguf(llm::bytes_of(bytes)));
  for (const auto& [name, type] :
       std::map<std::string, TensorType>{{"token_embd", TensorType::kQ4_K},
                                         {"output", TensorType::kQ6_K},
                                         {"blk.0.attn_v", TensorType::kQ4_K},
                                         {"blk.1.attn_v", TensorType::kQ6_K},
                                         {"blk.1.ffn_up", TensorType::kQ4_K},
                                         {"blk.0.ffn_down", TensorType::kQ5_0},
                                         {"blk.1.ffn_down", TensorType::kQ8_0}}) {
    EXPECT_EQ(file.tensors.at(name + ".weight").type, type) << name;
  }
  EXPECT_EQ(must(file.metadata.integer("general.file_type")), 15);
}

TEST_F(Shrink, ImportanceIsTheMeanSquaredInput) {
  const ModelPtr model = must(deep_model(2).load());
  const std::string text = random_text(150, random);  // Several passages and batches.
  const llm::Gguf file = file_of(*model);
  const auto embeddings = file.tensors.at("token_embd.weight").to_floats();
  const auto norm = file.tensors.at("blk.0.attn_norm.weight").to_floats();
  std::vector<double> sums(64);
  double count = 0;
  for (const std::string_view passage : split_passages(text, model->shape())) {
    for (const llm::Token token : must(encode_passage(model->tokenizer(), passage)).tokens) {
      const float* row = &embeddings[64 * token];
      const double mean = std::inner_product(row, row + 64, row, 0.0) / 64 + 1e-5;
      for (size_t i = 0; i < 64; ++i) sums[i] += std::pow(row[i] * norm[i], 2) / mean;
      ++count;
    }
  }
  const ImportanceMatrix importance = activations_of(model, text).importance;
  EXPECT_EQ(importance.size(), 2 * llm::kProjections);
  for (size_t i = 0; i < 64; ++i)
    EXPECT_NEAR(importance.at("blk.0.attn_v")[i], sums[i] / count, 1e-4);
}

TEST_F(Shrink, EachProjectionGetsTheImportanceOfItsOwnInput) {
  Draft draft = deep_model(2);
  const auto zero_row = [&](const std::string& name, size_t row) {
    std::fill_n(&draft.tensors.at(name).bytes[row * 64 * 4], 64 * 4, 0);
  };
  zero_other_columns(draft.tensors.at("blk.1.attn_norm.weight"), selected({}, 63));
  zero_other_columns(draft.tensors.at("blk.1.ffn_norm.weight"), selected({}, 62));
  zero_row("blk.1.attn_v.weight", 3);
  zero_row("blk.1.ffn_up.weight", 70);
  const ImportanceMatrix importance = activations_of(must(draft.load())).importance;
  // Two query heads share the value head that has the silent row.
  const std::array<Selection, llm::kProjections> silent{
      {{63}, {63}, {63}, {3, 19}, {62, 63}, {62, 63}, {70}}};
  for (size_t projection = 0; projection < llm::kProjections; ++projection) {
    const std::vector<float>& columns = importance.at(llm::projection_name(1, projection));
    Selection zeros = selected({}, columns.size());
    std::erase_if(zeros, [&](uint32_t column) { return columns[column] != 0; });
    EXPECT_EQ(zeros, silent[projection]) << projection;
  }
}

TEST_F(Shrink, PruningFindsThePartsThatDoNothing) {
  Draft draft = deep_model(4, TensorType::kF32, "qwen2");
  std::map<uint32_t, Selection> live;
  for (const uint32_t layer : {0, 2, 3}) {
    live[layer] = random_selection(64, 96, random);
    zero_other_columns(draft.tensors.at(fmt::format("blk.{}.ffn_down.weight", layer)), live[layer]);
  }
  zero_other_columns(draft.tensors.at("blk.1.attn_output.weight"), {});
  zero_other_columns(draft.tensors.at("blk.1.ffn_down.weight"), {});
  const ModelPtr model = must(draft.load());
  const Activations activations = activations_of(model);
  const Edits edits{.layers = choose_layers(activations, 3),
                    .channels = choose_channels(*model, activations, 64)};
  EXPECT_EQ(edits.layers, (Selection{0, 2, 3}));
  for (const auto& [layer, channels] : live) EXPECT_EQ(edits.channels.at(layer), channels);
  EXPECT_NEAR(compare(model, edits).likeness.value_or(Quality::Likeness{0, 1}).kl_divergence, 0,
              1e-4);
}

TEST_F(Shrink, QualityMatchesAPlainComputation) {
  const ModelPtr model = must(deep_model(2).load());
  const ModelPtr shallow = load_bytes(rewritten(*model, {.layers = {0}}));
  std::string text;
  while (text.size() < 150) text += kText;  // More than one window.
  const auto tokens = must(encode_passage(model->tokenizer(), text)).tokens;
  std::array sessions{must(llm::Session::create(model, pool)),
                      must(llm::Session::create(shallow, pool))};
  double loss = 0;
  double divergence = 0;
  double same = 0;
  for (size_t next = 1; next < tokens.size(); ++next) {
    std::array<std::vector<float>, 2> odds;
    for (const size_t side : {0, 1}) {
      odds[side] = logits_of(sessions[side], std::span(tokens).first(next));
      for (float& value : odds[side]) value = std::exp(value);
      const float sum = std::accumulate(odds[side].begin(), odds[side].end(), 0.0F);
      for (float& value : odds[side]) value /= sum;
    }
    loss -= std::log(odds[1][tokens[next]]);
    for (size_t i = 0; i < odds[0].size(); ++i)
      divergence += odds[0][i] * std::log(odds[0][i] / odds[1][i]);
    same += std::ranges::max_element(odds[0]) - odds[0].begin() ==
            std::ranges::max_element(odds[1]) - odds[1].begin();
  }
  const Quality quality = must(compare_quality({model, shallow}, text, pool));
  const auto likeness = quality.likeness.value_or(Quality::Likeness());
  const double count = tokens.size() - 1;
  EXPECT_NEAR(std::log(quality.perplexity[1]), loss / count, 1e-4);
  EXPECT_NEAR(likeness.kl_divergence, divergence / count, 1e-4);
  EXPECT_EQ(likeness.same_top_token, same / count);
}

TEST_F(Shrink, ATrimmedVocabularySpellsAnyTextAndKeepsItsLogits) {
  const ModelPtr model = must(deep_model(2, TensorType::kQ8_0, "qwen2").load());
  EXPECT_TRUE(fails_with(choose_tokens(*model, "abc", 258).status(), "alone are 259"));
  for (size_t count = 259; count < llm::kTinyVocabulary; ++count) {
    const Selection kept = must(choose_tokens(*model, random_text(20, random), count));
    const ModelPtr trimmed = load_bytes(rewritten(*model, {.tokens = kept}));
    const llm::Tokenizer& tokenizer = trimmed->tokenizer();
    ASSERT_EQ(tokenizer.size(), count);
    EXPECT_EQ(tokenizer.piece(tokenizer.eos().value_or(0)), "<|im_end|>");
    for (int round = 0; round < 30; ++round) {
      const std::string text = random_text(6, random);
      std::vector<llm::Token> tokens = tokenizer.encode_prompt(text);
      ASSERT_EQ(tokenizer.decode(tokens), text);
      for (llm::Token& token : tokens) token = static_cast<llm::Token>(kept[token]);
      const auto original = model->tokenizer().encode_prompt(text);
      if (std::ranges::all_of(original,
                              [&](uint32_t id) { return std::ranges::binary_search(kept, id); })) {
        ASSERT_EQ(tokens, original);
      }
    }
    const auto all = logits_of(model, std::vector<llm::Token>{7, llm::kTinyEos});
    const auto some = logits_of(trimmed, std::vector{7, tokenizer.eos().value_or(0)});
    for (size_t id = 0; id < count; ++id) ASSERT_EQ(some[id], all[kept[id]]);
  }
}

TEST_F(Shrink, AFrequentTokenComesWithItsPartsAndPerplexityCountsTheOriginalTokens) {
  Draft draft = deep_model(2);
  draft.metadata.set("tokenizer.ggml.merges", std::vector<std::string>{"1 2", "a b", "ab c"});
  zero_other_columns(draft.tensors.at("output_norm.weight"), {});  // Every token is as likely.
  const ModelPtr model = must(draft.load());
  const Selection kept = must(choose_tokens(*model, "abc\nabc\naa", 261));
  EXPECT_EQ(Selection(kept.begin() + 256, kept.end()), (Selection{256, 258, 262, 263, 264}));
  const Quality quality = compare(model, {.tokens = must(choose_tokens(*model, "x", 259))}, "abc");
  EXPECT_EQ(quality.tokens, (std::array<size_t, 2>{1, 3}));
  EXPECT_NEAR(quality.perplexity[0], 265, 0.01);
  EXPECT_NEAR(std::cbrt(quality.perplexity[1]), 259, 0.01);
  EXPECT_FALSE(quality.likeness);
}

TEST_F(Shrink, PassagesCoverTheTextFitTheContextAndSplitNoCharacter) {
  for (int round = 0; round < 200; ++round) {
    const std::string text = random_text(random.between(1, 60), random);
    const size_t context = random.between(8, 40);
    std::string joined;
    for (const std::string_view passage : split_passages(text, {.max_context = context})) {
      ASSERT_LE(passage.size() + 2, context);
      ASSERT_EQ(llm::valid_utf8(passage), passage);
      joined += passage;
    }
    ASSERT_EQ(joined, text);
  }
}

TEST_F(Shrink, CorruptWeightsAreNamed) {
  Draft draft = deep_model(2);
  std::fill_n(draft.tensors.at("blk.1.ffn_up.weight").bytes.begin(), 4, 0xff);
  EXPECT_TRUE(fails_with(measure_activations(must(draft.load()), nullptr, kText, pool).status(),
                         "corrupt"));
}

}  // namespace
}  // namespace ganglion::models
