#include "models/pull.h"

#include "base/file.h"
#include "mock_hub.h"
#include "models/hub/checksum.h"

namespace ganglion::models {
namespace {

using test::fails_with;
using test::must;
using Paths = std::vector<std::string>;

class Pull : public ::testing::Test {
 protected:
  Result<std::string> pull(const std::string& source = "Acme/Tiny", bool refresh = false) {
    return models::pull(store, hub.client(), {source, refresh});
  }
  std::string pulled(const std::string& source = "Acme/Tiny") {
    return must(read_file(must(pull(source)), 1 << 20));
  }

  test::TempDir home;
  Store store{home.path()};
  MockHub hub;
};

TEST(Checksum, MatchesKnownValues) {
  EXPECT_EQ(sha256(bytes_of("abc")),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(git_blob_id({}), "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391");
}

TEST_F(Pull, ConvertsOnceAndLeavesOnlyTheModel) {
  hub.files["pytorch_model.bin"] = "not needed";
  must(pull());
  EXPECT_EQ(files_below(home.path()), Paths{"models/acme+tiny@q8_0.gguf"});
  EXPECT_EQ(hub.requests_with("GET /Acme/Tiny/resolve/main/"), 4);
  must(pull("acme/tiny:Q8_0"));
  EXPECT_EQ(hub.requests_with("GET"), 5);
}

TEST_F(Pull, TwoAtOnceDownloadOnce) {
  std::thread other([&] { EXPECT_TRUE(pull().ok()); });
  EXPECT_TRUE(pull().ok());
  other.join();
  EXPECT_EQ(hub.requests_with("model.safetensors"), 1);
}

TEST_F(Pull, ResumesWithinARunAndInTheNext) {
  const std::string whole = pulled("acme/whole");
  hub.cut_after = 1000;
  EXPECT_EQ(pull().status().code(), Code::kNetwork);
  EXPECT_EQ(must(store.list()).size(), 1);
  EXPECT_EQ(hub.requests_with("Range: bytes=3000-"), 1);
  hub.cut_after = SIZE_MAX;
  EXPECT_EQ(pulled(), whole);
  EXPECT_EQ(hub.requests_with("Range: bytes=4000-"), 1);
}

TEST_F(Pull, StartsAgainIfTheServerIgnoresRanges) {
  hub.cut_after = 1000;
  EXPECT_FALSE(pull().ok());
  hub.cut_after = SIZE_MAX;
  hub.ignores_ranges = true;
  EXPECT_EQ(pulled(), pulled("acme/whole"));
}

TEST_F(Pull, AnUnfinishedDownloadCanBeRemoved) {
  hub.cut_after = 1000;
  EXPECT_FALSE(pull().ok());
  must(store.remove(must(ModelName::parse("acme/tiny"))));
  EXPECT_EQ(files_below(home.path()), Paths{});
}

TEST_F(Pull, WrongBytesAreDiscardedAndTheOldModelStays) {
  const std::string before = pulled();
  hub.served_instead = hub.files["model.safetensors"];
  hub.served_instead.back() ^= 1;
  EXPECT_TRUE(fails_with(pull("acme/tiny", true).status(), "checksum"));
  hub.served_instead += "more";
  EXPECT_TRUE(fails_with(pull("acme/tiny", true).status(), "more than"));
  EXPECT_EQ(pulled(), before);
  hub.served_instead.clear();
  EXPECT_TRUE(pull("acme/tiny", true).ok());
}

TEST_F(Pull, TheTokenDoesNotFollowARedirect) {
  const MockHub cdn;
  hub.cdn = &cdn;
  must(pull());
  EXPECT_EQ(hub.requests_with("Authorization: Bearer secret"), 5);
  EXPECT_EQ(cdn.requests_with("model.safetensors"), 1);
  EXPECT_EQ(cdn.requests_with("secret"), 0);
}

TEST_F(Pull, PicksAGgufFileByItsTag) {
  const std::string f16 = pulled("acme/tiny:f16");
  const std::string q8 = pulled();
  hub.files = {{"Tiny-F16.gguf", f16}, {"Tiny-BF16.gguf", "not a model"}, {"tiny.Q8_0.gguf", q8}};
  EXPECT_EQ(pulled("acme/gguf:f16"), f16);
  EXPECT_EQ(pulled("acme/gguf"), q8);
  EXPECT_TRUE(fails_with(pull("acme/gguf:q2_k").status(), "Tiny-F16.gguf"));
  EXPECT_TRUE(fails_with(pull("acme/gguf:bf16").status(), "not a GGUF file"));
}

TEST_F(Pull, RefusesBeforeDownloadingWeights) {
  EXPECT_TRUE(fails_with(pull(std::string(kDefaultRepository)).status(), "not the pinned ones"));
  EXPECT_TRUE(fails_with(pull("acme/tiny:q3_k_m").status(), "cannot convert to q3_k_m"));
  hub.files["config.json"] = replaced(hub.files["config.json"], "llama", "mamba");
  EXPECT_TRUE(fails_with(pull().status(), "'mamba' architecture"));
  const auto listing = [](const std::string& size, const std::string& checksum) {
    return fmt::format(
        R"([{{"type": "file", "path": "a-q8_0.gguf", "lfs": {{"size": {}, "oid": "{}"}}}}])", size,
        checksum);
  };
  hub.listing = listing("1", "../../" + std::string(58, 'a'));
  EXPECT_TRUE(fails_with(pull().status(), "no valid size and checksum"));
  hub.listing = listing("900000000000000", std::string(64, 'a'));
  EXPECT_TRUE(fails_with(pull().status(), "disk space"));
  EXPECT_EQ(hub.requests_with("safetensors") + hub.requests_with("gguf"), 0);
  EXPECT_EQ(files_below(home.path()), Paths{});
}

TEST_F(Pull, NamesWhyTheHubCannotBeUsed) {
  hub.refusal = 401;
  EXPECT_TRUE(fails_with(pull().status(), "HF_TOKEN"));
  hub.refusal = 404;
  EXPECT_EQ(pull().status().code(), Code::kNotFound);
  EXPECT_EQ(hub.requests_with("GET"), 2);
  hub.refusal = 503;
  EXPECT_TRUE(fails_with(pull().status(), "HTTP 503"));
  EXPECT_EQ(hub.requests_with("GET"), 6);
  hub.refusal = 0;
  hub.listing = "<html>Sign in</html>";
  EXPECT_TRUE(fails_with(pull().status(), "not valid JSON"));
  const Hub closed = MockHub().client();
  EXPECT_EQ(models::pull(store, closed, {}).status().code(), Code::kNetwork);
}

}  // namespace
}  // namespace ganglion::models
