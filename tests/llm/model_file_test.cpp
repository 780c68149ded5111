#include "llm/format/layout.h"
#include "llm/kernels/kernel_set.h"
#include "tiny_model.h"

namespace ganglion::llm {
namespace {

using test::fails_with;
using test::must;

TEST(Gguf, ReadsBackWhatWasWritten) {
  Draft draft = tiny_model();
  draft.metadata.set("signed", int64_t{-5});
  draft.metadata.set("wide", UINT64_MAX);
  draft.metadata.set("flag", true);
  draft.metadata.set("floats", std::vector{1.5F, 2.0F});
  const std::string bytes = draft.bytes();
  const Gguf file = must(parse_gguf(bytes_of(bytes)));
  EXPECT_TRUE(file.metadata.entries() == draft.metadata.entries());
  for (const auto& [name, entry] : draft.tensors) {
    const Tensor& tensor = file.tensors.at(name);
    EXPECT_EQ(tensor.rows, entry.rows);
    EXPECT_EQ(std::vector(tensor.bytes.begin(), tensor.bytes.end()), entry.bytes);
  }
  EXPECT_EQ(must(file.metadata.number("signed")), -5);
  EXPECT_TRUE(fails_with(file.metadata.integer("signed").status(), "not a non-negative integer"));
  EXPECT_TRUE(fails_with(file.metadata.text("absent").status(), "absent is missing"));
}

TEST(Gguf, EveryCutIsCalledTruncated) {
  Draft draft;
  draft.metadata.set("words", std::vector<std::string>{"one", "two"});
  draft.add("a", TensorType::kF32, 2, 8, 1);
  draft.add("b", TensorType::kF16, 1, 16, 1);
  const std::string bytes = draft.bytes();
  for (size_t size = 4; size < bytes.size(); ++size) {
    const std::vector<uint8_t> cut(bytes.begin(), bytes.begin() + size);
    EXPECT_TRUE(fails_with(parse_gguf(cut).status(), "truncated")) << size;
  }
}

TEST(Gguf, NamesWhatIsWrongWithATensor) {
  Draft draft;
  draft.add("first", TensorType::kQ8_0, 2, 32, 1);
  draft.add("last", TensorType::kQ8_0, 2, 32, 1);
  // After its name, a tensor has 4 bytes of rank, two dimensions of 8, 4 of type, and its offset.
  const auto with = [&](size_t field, auto value) {
    std::string bytes = draft.bytes();
    store(reinterpret_cast<uint8_t*>(&bytes[bytes.find("last") + 4 + field]), value);
    return parse_gguf(bytes_of(bytes)).status();
  };
  EXPECT_TRUE(fails_with(with(0, uint32_t{5}), "5 dimensions"));
  EXPECT_TRUE(fails_with(with(4, uint64_t{33}), "whole number of Q8_0 blocks"));
  EXPECT_TRUE(fails_with(with(12, uint64_t{1} << 60), "a dimension of"));
  EXPECT_TRUE(fails_with(with(20, uint32_t{11}), "Q3_K is not supported"));
  EXPECT_TRUE(fails_with(with(24, uint64_t{32}), "overlaps"));
  EXPECT_TRUE(fails_with(with(24, uint64_t{97}), "not aligned"));
  EXPECT_TRUE(fails_with(with(24, UINT64_MAX - 31), "past its end"));
}

TEST(Model, AGemmaFileWithNoTemplateStillChats) {
  const auto model = must(tiny_model(TensorType::kF32, "gemma").load());
  const std::vector<Message> messages{{"user", " Hi "}};
  EXPECT_EQ(must(must(model->chat_template()).render(messages)),
            "<|im_start|><start_of_turn>user\nHi<end_of_turn>\n<start_of_turn>model\n");
}

TEST(Model, NamesWhatItCannotRun) {
  const auto with = [](const std::string& key, const Metadata::Value& value) {
    Draft draft = tiny_model();
    draft.metadata.set(key, value);
    return draft.load().status();
  };
  EXPECT_TRUE(
      fails_with(with("general.architecture", std::string("mamba")), "'mamba' architecture"));
  EXPECT_TRUE(
      fails_with(with("tokenizer.ggml.model", std::string("llama")), "SentencePiece scores"));
  EXPECT_TRUE(fails_with(with("tokenizer.ggml.model", std::string("bert")), "bert tokenizer"));
  EXPECT_TRUE(fails_with(with("tokenizer.ggml.pre", std::string("tekken")), "tekken"));
  EXPECT_TRUE(
      fails_with(with("tokenizer.ggml.eos_token_id", uint32_t{999}), "outside the vocabulary"));
  EXPECT_TRUE(fails_with(with("llama.rope.scaling.type", std::string("yarn")), "yarn"));
  EXPECT_TRUE(fails_with(with("llama.attention.head_count", uint32_t{0}), "head_count is 0"));
  EXPECT_TRUE(fails_with(with("llama.attention.head_count_kv", uint32_t{3}), "cannot share"));
  EXPECT_TRUE(
      fails_with(with("llama.block_count", uint32_t{3}), "blk.2.attn_norm.weight is missing"));
  EXPECT_TRUE(fails_with(with("llama.block_count", uint32_t{1}), "not supported"));
  EXPECT_TRUE(
      fails_with(with("llama.feed_forward_length", uint32_t{128}), "96 by 64, not 128 by 64"));

  const test::TempDir dir;
  EXPECT_TRUE(fails_with(Model::load(dir.write("empty", "")).status(), "empty: not a GGUF file"));
  EXPECT_TRUE(fails_with(Model::load(dir.path()).status(), "not a regular file"));
  EXPECT_EQ(Model::load(dir.path() + "/absent").status().code(), Code::kNotFound);
}

TEST(Model, ACorruptHeaderFailsOrRuns) {
  const std::string bytes = tiny_model().bytes();
  const size_t header = bytes.find("token_embd.weight") + 64;
  const test::TempDir dir;
  ThreadPool pool(1);
  Random random(4);
  int refused = 0;
  int ran = 0;
  for (int round = 0; round < 600; ++round) {
    const auto model = Model::load(dir.write("corrupt", corrupted(bytes, header, random)));
    refused += model.ok() ? 0 : 1;
    if (!model.ok()) continue;
    Session session = must(Session::create(*model, pool, {.context = 8, .batch = 8}));
    ran += session.logits((*model)->tokenizer().encode_prompt("abc 12")).ok() ? 1 : 0;
  }
  EXPECT_GT(refused, 100);
  EXPECT_GT(ran, 5);
}

TEST(Model, WeightsThatAreNotNumbersAreAnErrorNotAnAnswer) {
  Draft draft = tiny_model();
  store(draft.tensors.at("blk.0.ffn_up.weight").bytes.data(), uint16_t{0x7e00});
  for (const KernelSet* kernels : available_kernels()) {
    ThreadPool pool(1);
    Session session = must(Session::create(must(draft.load(kernels)), pool));
    EXPECT_TRUE(fails_with(session.logits(random_tokens(3, 1)).status(), "corrupt"))
        << kernels->name;
  }
}

}  // namespace
}  // namespace ganglion::llm
