#include "cli/bench/llama_bench_peer.h"

#include "base/process.h"
#include "models/json.h"

namespace ganglion::cli {

Result<LlamaBenchPeer> LlamaBenchPeer::find(const std::string& program) {
  GANGLION_ASSIGN(const Finished help, run_program({program, "--help"}));
  if (help.output.find("--n-prompt") == std::string::npos)
    return invalid("{} is not a llama-bench", program);
  LlamaBenchPeer peer;
  peer.program_ = program;
  peer.repacks_ = help.output.find("--run-time-repack") != std::string::npos;
  return peer;
}

Result<llm::SpeedSample> LlamaBenchPeer::complete(const std::string& model, size_t threads,
                                                  size_t prompt_tokens, size_t steps,
                                                  bool times_prefill) {
  const std::string prompt = std::to_string(prompt_tokens);
  // The first repetition of a prefill pays for touching its buffers, so the second is used.
  std::vector<std::string> arguments{program_,
                                     "-o",
                                     "json",
                                     "-m",
                                     model,
                                     "-t",
                                     std::to_string(threads),
                                     "-p",
                                     times_prefill ? prompt : "0",
                                     "-r",
                                     times_prefill ? "2" : "1"};
  if (repacks_) {
    arguments.insert(arguments.end(),
                     {"-rtr", "1", "-n", "0", "-gp", fmt::format("{},{}", prompt, steps)});
  } else {
    arguments.insert(arguments.end(),
                     {"-n", std::to_string(steps), "-d", times_prefill ? "0," + prompt : prompt});
  }
  GANGLION_ASSIGN(const Finished run, run_program(std::move(arguments)));
  if (!run.succeeded)
    return failure(Code::kSystem, "{} failed: {}", program_, last_line(run.errors));
  peak_bytes_ = std::max(peak_bytes_, run.peak_bytes);
  const auto tests = models::Json::parse(run.output);
  GANGLION_TRY(tests.status().within(program_));
  llm::SpeedSample sample{prompt_tokens, 0, steps, 0};
  for (const models::Json& test : tests->elements()) {
    const std::vector<models::Json> samples = test["samples_ns"].elements();
    const double seconds = samples.empty() ? 0 : samples.back().number().value_or(0) * 1e-9;
    if (test["n_gen"].count() == steps) {
      sample.decode_seconds = seconds;  // The last is the deepest.
    } else if (test["n_depth"].count().value_or(0) == 0) {
      sample.prefill_seconds = seconds;
    }
  }
  if (sample.decode_seconds <= 0 || (times_prefill && sample.prefill_seconds <= 0))
    return invalid("{} reported no timings", program_);
  return sample;
}

}  // namespace ganglion::cli
