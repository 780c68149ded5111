#include <filesystem>

#include "base/file.h"
#include "mock_hub.h"
#include "models/catalog.h"
#include "models/hub/checksum.h"
#include "models/ollama/go_template.h"
#include "tiny_model.h"

namespace ganglion::models {
namespace {

using test::fails_with;
using test::must;

size_t blobs_in(const LayerStore& store) {
  return std::distance(std::filesystem::directory_iterator(store.root() + "/blobs"), {});
}

struct OllamaStore : ::testing::Test {
  OllamaStore() { publish(llm::tiny_model().bytes()); }

  void publish(const std::string& weights, const std::string& family = "llama") {
    const auto blob = [&](const char* kind, const std::string& content) {
      ManifestLayer layer{kind, sha256(as_byte_span(content)), content.size()};
      server.files[layer.digest()] = content;
      return layer;
    };
    manifest = {blob("config", R"({"model_family": ")" + family + "\"}"),
                {blob("model", weights), blob("template", "{{ .Prompt }}"),
                 blob("params", R"({"stop": ["x"], "top_k": 3})")}};
    server.files["0.5b"] = manifest.json();
  }
  Registry registry() const { return {.mirror = server.client().endpoint, .retry_pause = {}}; }

  MockHub server;
  Manifest manifest;
  test::TempDir home;
  test::TempDir ollamas;
  Catalog catalog{Store(home.path()), ollamas.path()};
};

TEST(OllamaName, FillsInDefaultsAndNeverLeavesTheStore) {
  EXPECT_EQ(must(OllamaName::parse("Qwen2.5")).path(), "registry.ollama.ai/library/Qwen2.5/latest");
  EXPECT_EQ(must(OllamaName::parse("registry.ollama.ai/library/A:b")).key(), "a:b");
  EXPECT_EQ(must(OllamaName::parse("http://localhost:5000/me/m")).text(),
            "localhost:5000/me/m:latest");
  for (const char* text :
       {"", "a:", "/a", "../a", "a/../b", "a/b/c/d", "a:..", "a b", "a%2fb", "a@b/c/d"})
    EXPECT_TRUE(fails_with(OllamaName::parse(text).status(), "invalid model name")) << text;
}

TEST_F(OllamaStore, APullFollowsRedirectsResumesAndFetchesNothingTwice) {
  MockHub cdn;
  cdn.files = server.files;
  cdn.cut_after = manifest.layers[0].size / 6;
  server.cdn = &cdn;
  EXPECT_EQ(catalog.pull(registry(), "qwen2.5:0.5b").code(), Code::kNetwork);
  EXPECT_TRUE(catalog.list().empty());
  must(catalog.pull(registry(), "qwen2.5:0.5b"));
  EXPECT_EQ(cdn.requests_with(manifest.layers[0].sha256), cdn.requests_with("Range: ") + 1);
  EXPECT_EQ(server.requests_with("GET /v2/library/qwen2.5/manifests/0.5b"),
            server.requests_with("manifest.v2+json"));

  const Card card = must(catalog.find("QWEN2.5:0.5B"));
  EXPECT_EQ(must(read_file(card->weights_path, 1 << 20)), llm::tiny_model().bytes());
  EXPECT_EQ(card->stops, std::vector<std::string>{"x"});
  const size_t fetched = server.requests_with("/blobs/");
  must(catalog.pull(registry(), "qwen2.5:0.5b"));
  EXPECT_EQ(server.requests_with("/blobs/"), fetched);
  EXPECT_EQ(blobs_in(catalog.layers()), 4);
}

TEST_F(OllamaStore, AFailedPullLeavesTheOlderModel) {
  must(catalog.pull(registry(), "m:0.5b"));
  const std::string digest = must(catalog.find("m:0.5b"))->digest;
  const auto refuses = [&](const Registry& from, const char* cause) {
    EXPECT_TRUE(fails_with(catalog.pull(from, "m:0.5b"), cause));
    EXPECT_EQ(must(catalog.find("m:0.5b"))->digest, digest);
  };
  publish("not a model");
  server.served_instead = "NOT A MODEL";
  refuses(registry(), "checksum");
  server.served_instead.clear();
  refuses(registry(), "GGUF");
  publish("large", "mamba");
  refuses(registry(), "mamba");
  EXPECT_EQ(server.requests_with(manifest.layers[0].sha256), 0);
  Registry cancelled = registry();
  cancelled.is_cancelled = [] { return true; };
  refuses(cancelled, "cancelled");
  manifest.layers[0].sha256 = "../../escape";
  server.files["0.5b"] = manifest.json();
  refuses(registry(), "invalid digest");
  EXPECT_EQ(catalog.pull(registry(), "m:none").code(), Code::kNotFound);
}

TEST_F(OllamaStore, OllamasStoreIsReadInPlaceAndNeverChanged) {
  const LayerStore theirs(ollamas.path());
  must(registry().pull(theirs, must(OllamaName::parse("m:0.5b"))));
  EXPECT_TRUE(must(catalog.find("m:0.5b"))->weights_path.starts_with(ollamas.path()));
  EXPECT_TRUE(fails_with(catalog.remove("m:0.5b"), "only reads"));

  must(catalog.create(
      {.name = "mine", .from = "m:0.5b", .system = "s", .parameters = R"({"top_k": 5})"}));
  must(catalog.copy("mine", "other"));
  EXPECT_EQ(blobs_in(theirs), 4);
  EXPECT_EQ(catalog.list().size(), 3);
  must(theirs.remove(must(OllamaName::parse("m:0.5b"))));
  must(catalog.remove("mine"));
  const Card card = must(catalog.find("other"));
  EXPECT_EQ(card->parameters, R"({"stop":["x"],"top_k":5})");
  EXPECT_EQ(card->go_template + card->system, "{{ .Prompt }}s");
  EXPECT_EQ(catalog.find("mine").status().code(), Code::kNotFound);
  must(catalog.remove("other"));
  EXPECT_NE(access(card->weights_path.c_str(), F_OK), 0);
}

TEST_F(OllamaStore, TheAgentsModelsAndStoredFilesCannotBeReplaced) {
  const std::string path = home.write("base.gguf", llm::tiny_model().bytes());
  must(catalog.pin(path));
  must(Store(home.path()).install({"owner", "file", "q8_0"}, [&](const llm::ByteSink& sink) {
    return sink(as_byte_span(llm::tiny_model().bytes()));
  }));
  EXPECT_EQ(must(catalog.find("file"))->name, "owner/file:q8_0");
  EXPECT_TRUE(fails_with(catalog.copy("file", "BASE"), "preloaded"));
  EXPECT_TRUE(fails_with(catalog.remove("base"), "preloaded"));
  EXPECT_TRUE(fails_with(catalog.copy("file", "ganglion/decision:1"), "agent's own"));
  EXPECT_TRUE(fails_with(catalog.copy("base", "owner/file:q8_0"), "delete that first"));
  EXPECT_EQ(catalog.remove("file").code(), Code::kNotFound) << "a shortened name deletes nothing";
  must(catalog.remove("owner/file:q8_0"));
  EXPECT_EQ(catalog.list().size(), 1);
}

Result<std::string> render(const std::string& source, const llm::Conversation& conversation) {
  GANGLION_ASSIGN(const GoTemplate parsed, GoTemplate::parse(source));
  return parsed.render(conversation, nullptr);
}

// tests/clients compares whole templates with Ollama's own rendering.
TEST(GoTemplate, RunsTheLanguage) {
  const llm::Conversation chat{
      {{"system", "S"}, {"user", "a"}, {"user", "b"}, {"assistant", "c"}, {"user", "d"}},
      {{"f", "<d>"}}};
  for (
      const auto& [source, text] : std::vector<std::pair<std::string, std::string>>{
          {"{{ if .System }}[{{ .System }}]{{ end }}({{ .Prompt }}){{ .Response }}.",
           "[S](a\n\nb)c.(d)"},
          {"{{ range $i, $m := .Messages -}} {{ $i }}{{ if eq (len (slice $.Messages $i)) 1 }}!{{ "
           "end }} {{- end }}",
           "0123!"},
          {"{{ range .Messages }}{{ if eq .Role `x` \"system\" }}{{ continue }}{{ else if eq "
           ".Content \"c\" }}{{ break }}{{ else }}u{{ end }}{{ end }}",
           "u"},
          {"{{ $n := -1 }}{{ range $i, $_ := .Messages }}{{ $n = $i }}{{ end }}{{/* }} */}}{{ $n | "
           "printf \"%d%%\" }}",
           "3%"},
          {"{{ with index .Messages 3 }}{{ or .Thinking .Content }}{{ end }}{{ and .Think (index "
           ".Messages 9) }}",
           "dfalse"},
          {"{{ if .Messages }}{{ (index .Tools 0).Function }}{{ end }}",
           R"({"name":"f","description":"\u003cd\u003e","parameters":{"type":"object","properties":{}}})"}}) {
    EXPECT_EQ(must(render(source, chat)), text) << source;
  }
  std::string costly = "{{ $s := \"ab\" }}";
  for (int i = 0; i < 40; ++i) costly += "{{ $s = print $s $s }}";
  for (const auto& [source, cause] : std::vector<std::pair<std::string, std::string>>{
           {"{{ if .A }}", "{{end}}"},
           {"{{ end }}", "unexpected"},
           {"{{ exec 1 }}", "\"exec\" is not supported"},
           {"{{ $x }}", "undefined variable"},
           {"{{ index .Messages 9 }}", "out of range"},
           {"{{ " + std::string(1000, '('), "too deeply"},
           {costly, "limit"}}) {
    EXPECT_TRUE(fails_with(render(source, chat).status(), cause));
  }
}

TEST(GoTemplate, ADamagedOneIsRunOrRefused) {
  const std::string sound =
      "{{- range $i, $m := .Messages }}{{ if and (ne .Role \"x\") (lt $i 2) }}{{ slice .Content 1 "
      "| json }}{{ else }}-{{ end }}{{ end }}";
  Random random(1);
  for (int round = 0; round < 3000; ++round) {
    std::string source = sound;
    source.replace(random.below(sound.size()), random.below(4),
                   sound.substr(random.below(sound.size()), random.below(6)));
    const Status status = render(source, {{{"user", "abc"}}}).status();
    EXPECT_TRUE(status.ok() || status.message().find("template") != std::string::npos) << source;
  }
}

}  // namespace
}  // namespace ganglion::models
