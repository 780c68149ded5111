#include <algorithm>

#include "base/stopwatch.h"
#include "base/text.h"
#include "cli/bench/ollama_peer.h"
#include "cli/command.h"
#include "cli/model_argument.h"
#include "llm/kernels/kernel_set.h"
#include "llm/sampler.h"
#include "llm/session.h"
#include "models/json.h"

namespace ganglion::cli {
namespace {

using models::Json;

struct Arguments {
  std::string model;
  std::string ollama;
  std::string kernels;
  int64_t prompt_tokens = 256;
  int64_t decode_tokens = 64;
  int64_t rounds = 5;
  int64_t threads = 0;
  bool json = false;
};

// Tokens a second, one figure a round.
struct Rates {
  std::vector<double> sorted;

  void add(size_t tokens, double seconds) {
    sorted.push_back(static_cast<double>(tokens) / seconds);
    std::sort(sorted.begin(), sorted.end());
  }
  double median() const {
    return (sorted[sorted.size() / 2] + sorted[(sorted.size() - 1) / 2]) / 2;
  }
  std::string text() const {
    return fmt::format("{:.1f} ({:.1f}-{:.1f})", median(), sorted.front(), sorted.back());
  }
  std::string json() const {
    return fmt::format(R"({{"median": {:.2f}, "min": {:.2f}, "max": {:.2f}}})", median(),
                       sorted.front(), sorted.back());
  }
};

struct Contender {
  std::string name;
  std::function<Result<SpeedSample>(const std::string& prompt)> run;
  Rates prefill;
  Rates decode;
  SpeedSample last;
};

// Each round's first token differs from the last round's, which defeats prefix caches. The text
// repeats itself, so that a model goes on with it and does not stop early.
std::string prompt_for(const llm::Tokenizer& tokenizer, int64_t round, size_t length) {
  std::string text = fmt::format("{:c}:", static_cast<char>('A' + round % 26));
  for (size_t i = 0; i <= length / 8; ++i)
    text += " the agent reads the traffic and tests a rule on the twin and";
  std::vector<llm::Token> tokens = tokenizer.encode(text);
  tokens.resize(std::min(tokens.size(), length));
  return tokenizer.decode(tokens);
}

Result<SpeedSample> run_ours(llm::Session& session, const std::string& prompt, size_t steps) {
  std::vector<llm::Token> tokens = session.model().tokenizer().encode_prompt(prompt);
  SpeedSample sample{tokens.size(), 0, steps, 0};
  llm::Sampler greedy({});
  session.reset();
  for (size_t step = 0; step <= steps; ++step) {
    const Stopwatch watch;
    GANGLION_ASSIGN(const auto logits, session.logits(tokens));
    tokens.push_back(greedy.pick(logits));
    (step == 0 ? sample.prefill_seconds : sample.decode_seconds) += watch.seconds();
  }
  return sample;
}

Status measure(std::vector<Contender>& contenders, const llm::Tokenizer& tokenizer,
               const Arguments& arguments) {
  for (int64_t round = 0; round <= arguments.rounds; ++round) {
    const std::string prompt = prompt_for(tokenizer, round, arguments.prompt_tokens);
    for (size_t turn = 0; turn < contenders.size(); ++turn) {
      Contender& contender = contenders[(turn + round) % contenders.size()];
      GANGLION_ASSIGN(contender.last, contender.run(prompt));
      if (round == 0) continue;  // It loads the model.
      contender.prefill.add(contender.last.prompt_tokens, contender.last.prefill_seconds);
      contender.decode.add(contender.last.decode_tokens, contender.last.decode_seconds);
    }
  }
  return {};
}

void print_results(const std::vector<Contender>& contenders, const std::string& path,
                   size_t threads, const Arguments& arguments) {
  const double prefill_ratio =
      contenders.front().prefill.median() / contenders.back().prefill.median();
  const double decode_ratio =
      contenders.front().decode.median() / contenders.back().decode.median();
  if (arguments.json) {
    std::string engines;
    for (const Contender& each : contenders) {
      engines += fmt::format(
          R"({}{{"name": {}, "prompt_tokens": {}, "decode_tokens": {}, "prefill": {}, "decode": {}}})",
          engines.empty() ? "" : ", ", Json::quote(each.name), each.last.prompt_tokens,
          each.last.decode_tokens, each.prefill.json(), each.decode.json());
    }
    const std::string ratio = contenders.size() == 1
                                  ? "null"
                                  : fmt::format(R"({{"prefill": {:.3f}, "decode": {:.3f}}})",
                                                prefill_ratio, decode_ratio);
    fmt::print(
        "{{\"model\": {}, \"threads\": {}, \"rounds\": {}, \"engines\": [{}], \"ratio\": {}}}\n",
        Json::quote(path), threads, arguments.rounds, engines, ratio);
    return;
  }
  fmt::print("{}\n{} threads; tokens/s as median (min-max) of {} rounds\n\n", printable(path),
             threads, arguments.rounds);
  const auto row = [](const std::string& name, const std::string& prefill,
                      const std::string& decode) {
    fmt::print("{:<24}{:<26}{}\n", printable(name), prefill, decode);
  };
  row("", fmt::format("prefill {}", contenders.front().last.prompt_tokens),
      fmt::format("decode {}", arguments.decode_tokens));
  for (const Contender& each : contenders) row(each.name, each.prefill.text(), each.decode.text());
  if (contenders.size() > 1)
    row("ratio", fmt::format("{:.2f}x", prefill_ratio), fmt::format("{:.2f}x", decode_ratio));
}

Status run(const Arguments& arguments) {
  GANGLION_ASSIGN(const llm::KernelSet* kernels, arguments.kernels.empty()
                                                     ? llm::default_kernels()
                                                     : llm::find_kernels(arguments.kernels));
  GANGLION_ASSIGN(const std::string path, resolve_model(arguments.model));
  GANGLION_ASSIGN(const auto model, llm::Model::load(path, kernels));
  const size_t steps = arguments.decode_tokens;
  const size_t context = arguments.prompt_tokens + steps + 8;  // With room for a BOS token.
  if (context > model->shape().max_context)
    return invalid("the model's context holds only {} tokens", model->shape().max_context);
  llm::ThreadPool pool(arguments.threads);
  GANGLION_ASSIGN(llm::Session session, llm::Session::create(model, pool, {context}));
  std::vector<Contender> contenders;
  contenders.push_back(
      {fmt::format("ganglion ({})", kernels->name),
       [&](const std::string& prompt) { return run_ours(session, prompt, steps); }});
  OllamaPeer ollama;
  if (!arguments.ollama.empty()) {
    GANGLION_TRY(ollama.start(arguments.ollama, path));
    contenders.push_back({"ollama " + ollama.version(), [&](const std::string& prompt) {
                            return ollama.complete(prompt, steps, pool.size(), context);
                          }});
  }
  GANGLION_TRY(measure(contenders, model->tokenizer(), arguments));
  print_results(contenders, path, pool.size(), arguments);
  return {};
}

const Registration kBenchEngine([] {
  const auto arguments = std::make_shared<Arguments>();
  return Command{
      "bench engine",
      "Measure prefill and decode, alone or interleaved with Ollama",
      {{"MODEL", "A store name or a GGUF file (default: the default model)", &arguments->model},
       {"--ollama", "The ollama program to compare with", &arguments->ollama},
       {"--kernels", "The kernel set to run (default: the one that --version names)",
        &arguments->kernels},
       {"--prefill", "Tokens in the prompt", &arguments->prompt_tokens, false, 1, 1 << 20},
       {"--decode", "Tokens to generate", &arguments->decode_tokens, false, 2, 1 << 20},
       {"--rounds", "Timed rounds, after one that is not", &arguments->rounds, false, 1, 1000},
       {"-t,--threads", "0 uses every CPU allowed", &arguments->threads, false, 0,
        llm::ThreadPool::kMaxThreads},
       {"--json", "Print JSON", &arguments->json}},
      [arguments] { return run(*arguments); }};
});

}  // namespace
}  // namespace ganglion::cli
