#include <cmath>

#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/engine_options.h"
#include "cli/model_argument.h"
#include "models/shrink/quality.h"
#include "models/shrink/sample_text.h"

namespace ganglion::cli::bench_shortcuts_command {
namespace {

constexpr size_t kMaxTextBytes = 16 << 20;

struct Arguments {
  std::string model;
  std::string text;
  int64_t threads = 0;
  bool json = false;
};

Status run(const Arguments& arguments) {
  std::string text(models::evaluation_text());
  if (!arguments.text.empty()) {
    GANGLION_ASSIGN(text, read_file(arguments.text, kMaxTextBytes));
  }
  GANGLION_ASSIGN(const std::string path, resolve_model(arguments.model));
  GANGLION_ASSIGN(const auto model, llm::Model::load(path));
  llm::ThreadPool pool(arguments.threads);
  std::vector<std::string> results;
  for (const auto& [name, options] :
       {std::pair<const char*, llm::SessionOptions>("kv-8bit", {.has_byte_cache = true}),
        {"shortlist", {.uses_shortlist = true}}}) {
    GANGLION_ASSIGN(const auto quality, models::compare_quality({model, model}, text, pool,
                                                                models::ignore_progress, options));
    const size_t tokens = quality.tokens[0];
    const auto differing =
        std::lround((1 - quality.likeness->same_top_token) * static_cast<double>(tokens));
    const double change = quality.perplexity[1] / quality.perplexity[0] - 1;
    results.push_back(
        arguments.json
            ? fmt::format(
                  R"({{"name": "{}", "tokens": {}, "other_top_token": {}, "perplexity_change": {:.6f}}})",
                  name, tokens, differing, change)
            : fmt::format(
                  "--{}: another likeliest token at {} of {} positions; perplexity {:+.2f}%", name,
                  differing, tokens, 100 * change));
  }
  fmt::print("{}\n", arguments.json ? "{\"shortcuts\": [" + joined(results, ", ") + "]}"
                                    : joined(results, "\n"));
  return {};
}

const Registration kBenchShortcuts([] {
  const auto arguments = std::make_shared<Arguments>();
  return Command{
      "bench shortcuts",
      "Measure what --kv-8bit and --shortlist change in a model's output",
      {{"MODEL", "A store name or a GGUF file (default: the default model)", &arguments->model},
       {"--text", "A UTF-8 file to read, in place of the built-in sample", &arguments->text},
       threads_option(arguments->threads),
       {"--json", "Print JSON", &arguments->json}},
      [arguments] { return run(*arguments); }};
});

}  // namespace
}  // namespace ganglion::cli::bench_shortcuts_command
