#include <memory>

#include "base/file.h"
#include "base/json_text.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/show_text.h"
#include "serve/datagram/client.h"

namespace ganglion::cli::packets_command {
namespace {

struct Options {
  std::string server;
  std::string prompt;
  std::string key_file;
  std::string system;
  datagram::Question question;
  bool raw = false;
  int64_t tokens = 256;
  double temperature = 0;
  int64_t seed = 0;
  double deadline = 0;
  datagram::ClientOptions client;
  bool json = false;
};

Result<datagram::Question> question_from(const Options& options) {
  datagram::Question question = options.question;
  std::string prompt = options.prompt;
  if (prompt == "-") {
    GANGLION_ASSIGN(prompt, read_file("/dev/stdin", datagram::kMaxRequestSize));
  }
  if (!question.schema.empty() && !question.schema.starts_with('{')) {
    GANGLION_ASSIGN(question.schema, read_file(question.schema, datagram::kMaxRequestSize));
  }
  if (!options.system.empty()) question.turns.push_back({datagram::Role::kSystem, options.system});
  if (options.raw) {
    question.raw_prompt = std::move(prompt);
  } else {
    question.turns.push_back({datagram::Role::kUser, std::move(prompt)});
  }
  question.max_tokens = options.tokens;
  question.temperature = options.temperature;
  question.seed = options.seed;
  if (options.deadline > 0) question.deadline_seconds = options.deadline;
  question.streams = !options.json;
  return question;
}

Status refusal(const datagram::Response& response) {
  if (response.outcome == datagram::Outcome::kAnswered) return {};
  if (response.outcome != datagram::Outcome::kBusy) return invalid("{}", response.reason);
  return failure(Code::kNetwork, "the server is busy ({}); try again in {:g} s", response.reason,
                 response.retry_after_seconds);
}

std::string as_json(const datagram::Response& response, double seconds) {
  std::vector<std::string> probabilities;
  probabilities.reserve(response.probabilities.size());
  for (const double value : response.probabilities) probabilities.push_back(json_number(value));
  return JsonObject()
      .add("text", response.text)
      .raw("probabilities", json_list(probabilities))
      .add("prompt_tokens", static_cast<uint64_t>(response.prompt_tokens))
      .add("reply_tokens", static_cast<uint64_t>(response.reply_tokens))
      .add("cached", response.is_cached)
      .add("cut", response.is_cut)
      .add("seconds", seconds)
      .str();
}

Status ask(const Options& options) {
  GANGLION_ASSIGN(const datagram::Key key, datagram::load_key(options.key_file));
  GANGLION_ASSIGN(const datagram::Question question, question_from(options));
  GANGLION_ASSIGN(auto client, datagram::Client::create(options.server, key, options.client));
  const Stopwatch stopwatch;
  GANGLION_ASSIGN(
      const datagram::Response response,
      client.ask(question, options.json ? datagram::Client::TextCallback() : show_text));
  if (!options.json && !response.text.empty()) show_text("\n");
  GANGLION_TRY(refusal(response));
  if (options.json) {
    fmt::print("{}\n", as_json(response, stopwatch.seconds()));
    return {};
  }
  for (size_t index = 0; index < std::min(response.probabilities.size(), question.options.size());
       ++index) {
    fmt::print("{:.4f}  {}\n", response.probabilities[index], printable(question.options[index]));
  }
  if (response.is_cut) fmt::print(stderr, "cut off by --tokens or a full context\n");
  return {};
}

const Registration kPackets([] { return Command{"packets", "Inference over UDP packets"}; });

const Registration kKey([] {
  const auto path = std::make_shared<std::string>();
  return Command{"packets key",
                 "Make a key for a server and its clients to share",
                 {{"FILE", "A new file", path.get(), true}},
                 [path] { return datagram::create_key_file(*path); }};
});

const Registration kAsk([] {
  const auto options = std::make_shared<Options>();
  datagram::Question& question = options->question;
  return Command{
      "packets ask",
      "Ask a server, and stream its reply",
      {{"SERVER", "HOST[:PORT]; the default port is 11435", &options->server, true},
       {"PROMPT", "The user's message, or - for standard input", &options->prompt, true},
       {"--key-file", "The file with the server's key", &options->key_file, true},
       {"--model", "One of the server's models, in place of its default", &question.model},
       {"--system", "A system message", &options->system},
       {.names = "--raw",
        .help = "Continue the prompt without the chat template",
        .target = &options->raw,
        .excludes = "--system"},
       {"--schema", "A JSON schema for the reply, or a file with one", &question.schema},
       {.names = "--option",
        .help = "Give the probability of this continuation in place of a reply; repeat for each",
        .target = &question.options,
        .excludes = "--schema"},
       {"--stop", "End the reply before this text; repeat for more", &question.stops},
       {"-n,--tokens", "The most tokens to generate", &options->tokens, false, 1, 1 << 24},
       {"--temperature", "0 always takes the likeliest token", &options->temperature, false, 0,
        100},
       {"--seed", "The sampler's seed", &options->seed},
       {"--fresh", "Take no cached answer", &question.is_fresh},
       {"--deadline", "Seconds after which the server gives up; 0 for never", &options->deadline,
        false, 0, 1e6},
       {"--timeout", "Seconds of silence from the server after which to give up",
        &options->client.silence_seconds, false, 0.1, 3600},
       {"--json", "Print one JSON object", &options->json}},
      [options] { return ask(*options); }};
});

}  // namespace
}  // namespace ganglion::cli::packets_command
