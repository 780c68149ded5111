#include "models/import.h"

#include <sys/resource.h>

#include <csignal>

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/random.h"
#include "llm/model.h"
#include "models/convert/safetensors.h"
#include "tiny_checkpoint.h"

namespace ganglion::models {
namespace {

using test::fails_with;
using test::must;

ModelName named(std::string_view text) { return must(ModelName::parse(text)); }

class Import : public ::testing::Test {
 protected:
  Result<std::string> import(const std::string& name, const Files& files = tiny_checkpoint()) {
    const test::TempDir folder;
    for (const auto& [file, content] : files) folder.write(file, content);
    return import_model(store, {.path = folder.path(), .name = name, .replace = true});
  }
  Status import_with(const std::string& file, const std::string& from, const std::string& to) {
    Files files = tiny_checkpoint();
    files[file] = replaced(files[file], from, to);
    return import("tiny", files).status();
  }

  test::TempDir home;
  Store store{home.path()};
};

TEST_F(Import, CarriesOverShapeTokenizerAndTemplate) {
  const auto model = must(llm::Model::load(must(import("tiny"))));
  EXPECT_EQ(model->shape().rope_base, 500);
  EXPECT_EQ(model->tokenizer().size(), 6);
  EXPECT_EQ(model->tokenizer().encode_prompt("abb<end>"), (std::vector{2, 1, 3}));
  EXPECT_EQ(must(must(model->chat_template()).render({})), "<end>");
}

TEST_F(Import, InterleavesQueryRowsForLlamaOnly) {
  const auto first_column = [&](const Files& files, const std::string& tensor) {
    const std::string bytes = must(read_file(must(import("tiny:f16", files)), 1 << 20));
    const auto values = must(llm::parse_gguf(bytes_of(bytes))).tensors.at(tensor).to_floats();
    return std::vector{values[32] * 64, values[2 * 32] * 64, values[17 * 32] * 64};
  };
  Files files = tiny_checkpoint();
  EXPECT_EQ(first_column(files, "blk.0.attn_q.weight"), (std::vector<float>{8, 1, 24}));
  EXPECT_EQ(first_column(files, "blk.0.attn_v.weight"), (std::vector<float>{1, 2, 17}));
  files["config.json"] = replaced(files["config.json"], "llama", "qwen2");
  EXPECT_EQ(first_column(files, "blk.0.attn_q.weight"), (std::vector<float>{1, 2, 17}));
}

TEST_F(Import, NamesWhatIsWrongAndStoresNothing) {
  EXPECT_TRUE(
      fails_with(import_with("config.json", "\"hidden_size", "\"x"), "hidden_size is missing"));
  EXPECT_TRUE(
      fails_with(import_with("config.json", "{", R"({"rope_scaling": {"type": "yarn"},)"), "yarn"));
  EXPECT_TRUE(fails_with(import_with("config.json", "true", "false"), "lm_head.weight is missing"));
  EXPECT_TRUE(
      fails_with(import_with("config.json", ": 1,", ": 2,"), "blk.1.attn_norm.weight is missing"));
  EXPECT_TRUE(
      fails_with(import_with("config.json", "{", std::string(9999, '[')), "nested too deeply"));
  EXPECT_TRUE(fails_with(import_with("tokenizer.json", "ByteLevel", "Metaspace"), "pre-tokenizer"));
  EXPECT_TRUE(fails_with(import_with("tokenizer.json", ": 2}", ": 6}"), "outside vocab_size"));
  EXPECT_TRUE(fails_with(import_with("model.safetensors", "mlp.up", "moe.up"), "moe.up_proj"));
  EXPECT_TRUE(fails_with(import_with("model.safetensors", "F32", "I32"), "'I32' is not supported"));
  Files files = tiny_checkpoint();
  files["model.safetensors"].pop_back();
  EXPECT_TRUE(fails_with(import("tiny", files).status(), "truncated"));
  EXPECT_TRUE(fails_with(import("tiny", {}).status(), "config.json is missing"));
  EXPECT_EQ(files_below(home.path()).size(), 0);
}

TEST_F(Import, CopiesAGgufFileAndReplacesOnlyWhenAsked) {
  const std::string bytes = must(read_file(must(import("tiny")), 1 << 20));
  const test::TempDir folder;
  const std::string source = folder.write("My-Model.gguf", bytes);
  EXPECT_EQ(must(import_model(store, {source})), store.path_of(named("my-model")));
  EXPECT_TRUE(fails_with(import_model(store, {source}).status(), "--force"));
  folder.write("My-Model.gguf", bytes.substr(0, bytes.size() - 64));
  EXPECT_TRUE(
      fails_with(import_model(store, {.path = source, .replace = true}).status(), "truncated"));
  EXPECT_EQ(must(read_file(store.path_of(named("my-model")), 1 << 20)), bytes);
}

TEST_F(Import, AFailedWriteKeepsTheOldModel) {
  const std::string path = must(import("tiny"));
  const std::string before = must(read_file(path, 1 << 20));
  const test::TempDir folder;
  const std::string source = folder.write("copy", before);
  // The nearest thing to a full disk that needs no privilege.
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{2000, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const Status status =
      import_model(store, {.path = source, .name = "tiny:q8_0", .replace = true}).status();
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_TRUE(fails_with(status, "File too large"));
  EXPECT_EQ(must(read_file(path, 1 << 20)), before);
  EXPECT_EQ(files_below(home.path()).size(), 1);

  const AtomicFile writer = must(AtomicFile::create(path));
  EXPECT_TRUE(fails_with(import("tiny").status(), "another process"));
}

TEST_F(Import, ShortNamesAreFoundButNeverGuessedAtForRemoval) {
  for (const char* name : {"acme/tiny", "acme/tiny:f16", "acme/other:f16", "zeta/other:f16"})
    must(import(name));
  EXPECT_EQ(must(store.find(named("TINY"))).name.text(), "acme/tiny:q8_0");
  EXPECT_EQ(must(store.find(named("zeta/other"))).name.text(), "zeta/other:f16");
  EXPECT_TRUE(fails_with(store.find(named("other")).status(), "could mean"));
  EXPECT_EQ(store.find(named("zeta/tiny")).status().code(), Code::kNotFound);
  EXPECT_TRUE(fails_with(store.remove(named("tiny")), "could mean"));
  must(store.remove(named("tiny:f16")));
  EXPECT_EQ(store.remove(named("tiny:f16")).code(), Code::kNotFound);
  EXPECT_EQ(must(store.list()).size(), 3);
}

TEST(ModelName, RefusesAnythingUnsafeInAPathOrUrl) {
  for (const char* text : {"", "..", "../x", "/x", "a/b/c", "a/", "a:", "a:b:c", ".hidden", "-x",
                           "a b", "a?b", "a%2f", "a+b", "a@b", "caf\u00e9"}) {
    EXPECT_FALSE(ModelName::parse(text).ok()) << text;
  }
  EXPECT_FALSE(ModelName::parse(std::string(65, 'a')).ok());
}

TEST(Safetensors, ACorruptHeaderNeverPointsOutsideTheFile) {
  const std::string header = R"({"a": {"dtype": "F16", "shape": [2, 4], "data_offsets": [0, 16]},)"
                             R"( "b": {"dtype": "F32", "shape": [3], "data_offsets": [16, 28]}})";
  Random random(1);
  int accepted = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string text = header;
    text.replace(random.below(text.size()), random.below(2),
                 random.pick({"", "0", "9", "-", ",", " ", "4294967296", "18446744073709551615",
                              "\"", "]"}));
    const std::string file = safetensors_file(text, std::string(random.between(26, 30), 0));
    const auto tensors = parse_safetensors(bytes_of(file));
    if (!tensors.ok()) continue;
    ++accepted;
    for (const auto& [name, tensor] : *tensors) {
      ASSERT_LE(tensor.bytes.data() + tensor.bytes.size(), bytes_of(file).data() + file.size());
      ASSERT_EQ(tensor.bytes.size(), llm::byte_size(tensor.type, tensor.rows * tensor.columns));
    }
  }
  EXPECT_GT(accepted, 100);
  EXPECT_LT(accepted, 1000);
}

}  // namespace
}  // namespace ganglion::models
