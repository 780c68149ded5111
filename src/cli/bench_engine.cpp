#include <unistd.h>

#include <deque>

#include "base/process.h"
#include "cli/bench/engine_results.h"
#include "cli/bench/llama_bench_peer.h"
#include "cli/bench/ollama_peer.h"
#include "cli/engine_options.h"
#include "cli/model_argument.h"
#include "llm/bandwidth.h"
#include "llm/cache/kv_cache.h"
#include "llm/format/layout.h"

namespace ganglion::cli::bench_engine_command {
namespace {

struct Arguments {
  std::string model;
  std::string ollama;
  std::vector<std::string> llama_benches;
  std::string kernels;
  int64_t prompt_tokens = 256;
  int64_t decode_tokens = 64;
  int64_t rounds = 5;
  int64_t threads = 0;
  bool decode_only = false;
  bool json = false;
  llm::SessionOptions engine;
};

struct Contender {
  std::function<Result<llm::SpeedSample>(const std::string& prompt)> run;
  std::function<size_t()> peak_bytes;
  bool stays_loaded = true;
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

class Contest {
 public:
  Contest(const Arguments& arguments, llm::Session& session, llm::ThreadPool& pool,
          EngineResults& results)
      : arguments_(arguments),
        session_(session),
        pool_(pool),
        results_(results),
        steps_(arguments.decode_tokens) {}

  void enter_ours(std::string_view kernels) {
    const auto run = [this](const std::string& prompt) {
      if (!arguments_.decode_only) session_.reset();
      return llm::time_completion(session_, tokenizer().encode_prompt(prompt), steps_);
    };
    enter(fmt::format("ganglion ({})", kernels),
          {run, [] { return peak_memory(getpid()) - llm::BandwidthProbe::kBytes; }});
  }

  Status enter_peers() {
    for (const std::string& program : arguments_.llama_benches) {
      GANGLION_ASSIGN(LlamaBenchPeer found, LlamaBenchPeer::find(program));
      LlamaBenchPeer& peer = llama_benches_.emplace_back(std::move(found));
      const auto run = [this, &peer](const std::string&) {
        return peer.complete(results_.model, pool_.size(), arguments_.prompt_tokens, steps_,
                             !arguments_.decode_only);
      };
      enter(peer.name(), {run, [&peer] { return peer.peak_bytes(); }, false});
    }
    if (arguments_.ollama.empty()) return {};
    GANGLION_TRY(ollama_.start(arguments_.ollama, results_.model));
    const auto run = [this](const std::string& prompt) -> Result<llm::SpeedSample> {
      GANGLION_ASSIGN(const auto reply,
                      ollama_.complete({prompt, steps_, pool_.size(), session_.context()}));
      return reply.speed;
    };
    enter("ollama " + ollama_.version(), {run, [this] { return ollama_.peak_bytes(); }});
    return {};
  }

  Status measure(const llm::BandwidthProbe& probe) {
    for (const Contender& contender : contenders_) {
      if (contender.stays_loaded) GANGLION_TRY(contender.run(prompt(0)).status());
    }
    for (int64_t round = 1; round <= arguments_.rounds; ++round) {
      for (size_t turn = 0; turn < contenders_.size(); ++turn)
        GANGLION_TRY(take_turn((turn + round) % contenders_.size(), prompt(round), probe));
      GANGLION_ASSIGN(
          const double cost,
          llm::relative_step_time(session_, tokenizer().encode_prompt(prompt(round)), 4));
      results_.step_of_four.add(cost);
    }
    for (size_t index = 0; index < contenders_.size(); ++index)
      results_.engines[index].peak_bytes = contenders_[index].peak_bytes();
    return {};
  }

 private:
  const llm::Tokenizer& tokenizer() const { return session_.model().tokenizer(); }
  std::string prompt(int64_t round) const {
    return prompt_for(tokenizer(), arguments_.decode_only ? 0 : round, arguments_.prompt_tokens);
  }

  void enter(std::string name, Contender contender) {
    results_.engines.push_back({std::move(name)});
    contenders_.push_back(std::move(contender));
  }

  // Bandwidth changes with the machine's neighbours, so it is measured beside each decode.
  Status take_turn(size_t index, const std::string& text, const llm::BandwidthProbe& probe) {
    EngineResult& result = results_.engines[index];
    GANGLION_ASSIGN(result.last, contenders_[index].run(text));
    const double bandwidth = probe.bytes_per_second(pool_);
    const size_t bytes = llm::bytes_of_a_step(
        session_.model(), index == 0 ? arguments_.engine : llm::SessionOptions(),
        result.last.prompt_tokens + steps_ / 2);
    results_.bandwidth.add(bandwidth / 1e9);
    if (!arguments_.decode_only) result.prefill.add(result.last.prefill_rate());
    result.decode.add(result.last.decode_rate());
    result.bandwidth_share.add(result.last.decode_rate() * static_cast<double>(bytes) / bandwidth);
    return {};
  }

  const Arguments& arguments_;
  llm::Session& session_;
  llm::ThreadPool& pool_;
  EngineResults& results_;
  size_t steps_;
  std::vector<Contender> contenders_;
  std::deque<LlamaBenchPeer> llama_benches_;
  OllamaPeer ollama_;
};

Status run(const Arguments& arguments) {
  GANGLION_ASSIGN(const llm::KernelSet* kernels, arguments.kernels.empty()
                                                     ? llm::default_kernels()
                                                     : llm::find_kernels(arguments.kernels));
  GANGLION_ASSIGN(const std::string path, resolve_model(arguments.model));
  // Before the model, so that it adds the same to every moment's memory.
  GANGLION_ASSIGN(const auto probe, llm::BandwidthProbe::create());
  GANGLION_ASSIGN(const auto model, llm::Model::load(path, kernels));
  const llm::Shape& shape = model->shape();
  llm::SessionOptions options = arguments.engine;
  // With room for a BOS token, and for timing steps of 4.
  options.context = arguments.prompt_tokens + std::max<int64_t>(arguments.decode_tokens, 20) + 8;
  if (options.context > shape.max_context)
    return invalid("the model's context holds only {} tokens", shape.max_context);
  llm::ThreadPool pool(arguments.threads);
  GANGLION_ASSIGN(llm::Session session, llm::Session::create(model, pool, options));
  const llm::KvCache cache(shape, shape.layers, options.has_byte_cache, *kernels);
  EngineResults results{path, pool.size(), static_cast<size_t>(arguments.rounds),
                        model->file().bytes().size(),
                        llm::divide_up(options.context, llm::kPageTokens) * cache.block_bytes()};
  Contest contest(arguments, session, pool, results);
  contest.enter_ours(kernels->name);
  GANGLION_TRY(contest.enter_peers());
  GANGLION_TRY(contest.measure(probe));
  fmt::print("{}", arguments.json ? results.json() : results.text());
  return {};
}

const Registration kBenchEngine([] {
  const auto arguments = std::make_shared<Arguments>();
  return Command{
      "bench engine",
      "Measure prefill, decode and memory, alone or interleaved with peers",
      {{"MODEL", "A store name or a GGUF file (default: the default model)", &arguments->model},
       {"--ollama", "The ollama program to compare with", &arguments->ollama},
       {"--llama-bench", "The llama-bench of llama.cpp or ik_llama.cpp to compare with; repeatable",
        &arguments->llama_benches},
       {"--kernels", "The kernel set to run (default: the one that --version names)",
        &arguments->kernels},
       {"--prefill", "Tokens in the prompt", &arguments->prompt_tokens, false, 1, 1 << 20},
       {"--decode", "Tokens to generate", &arguments->decode_tokens, false, 2, 1 << 20},
       {"--decode-only", "Let engines keep the prompt, which suits a long one",
        &arguments->decode_only},
       {"--rounds", "Timed rounds, after one that is not", &arguments->rounds, false, 1, 1000},
       threads_option(arguments->threads),
       byte_cache_option(arguments->engine),
       shortlist_option(arguments->engine),
       {"--json", "Print JSON", &arguments->json}},
      [arguments] { return run(*arguments); }};
});

}  // namespace
}  // namespace ganglion::cli::bench_engine_command
