#include "llm/generate.h"

#include "base/file.h"
#include "cli/command.h"
#include "cli/engine_options.h"
#include "cli/model_argument.h"
#include "cli/show_text.h"
#include "llm/batch/batcher.h"
#include "llm/draft/drafter.h"
#include "llm/grammar/constraint.h"
#include "llm/grammar/json_schema.h"

namespace ganglion::cli::generate_command {
namespace {

constexpr size_t kMaxPromptBytes = 4 << 20;

struct Arguments {
  std::string model;
  std::string prompt;
  std::string system;
  std::string adapter;
  std::string schema;
  std::string draft;
  bool no_speculation = false;
  bool raw = false;
  int64_t tokens = 256;
  int64_t context = 0;
  int64_t threads = 0;
  double temperature = 0;
  int64_t top_k = 40;
  double top_p = 0.95;
  int64_t seed = 0;
  llm::SessionOptions engine;
};

Result<std::vector<llm::Token>> prompt_tokens(const llm::Model& model, const Arguments& arguments) {
  std::string text = arguments.prompt;
  if (text == "-") {
    GANGLION_ASSIGN(text, read_file("/dev/stdin", kMaxPromptBytes));
  }
  if (!arguments.raw) {
    const auto chat = model.chat_template();
    if (!chat.ok())
      return failure(chat.status().code(), "{}; --raw sends the prompt as it is",
                     chat.status().message());
    std::vector<llm::Message> messages;
    if (!arguments.system.empty()) messages.push_back({"system", arguments.system});
    messages.push_back({"user", text});
    GANGLION_ASSIGN(text, chat->render(messages));
  }
  return model.tokenizer().encode_prompt(text);
}

void report(const llm::Generation& result, size_t prompt_tokens) {
  std::string line =
      fmt::format("prompt: {} tokens at {:.0f} tokens/s; reply: {} tokens", prompt_tokens,
                  static_cast<double>(prompt_tokens) / result.prefill_seconds, result.tokens);
  if (result.decode_steps > 0)
    line += fmt::format(
        " at {:.1f} tokens/s",
        static_cast<double>(result.tokens - result.tokens_at_prefill) / result.decode_seconds);
  if (result.forced > 0) line += fmt::format("; {} forced", result.forced);
  if (result.guessed > 0)
    line += fmt::format("; {} of {} guessed right", result.accepted, result.guessed);
  if (result.stop == llm::StopReason::kMaxTokens) line += "; cut off by --tokens";
  if (result.stop == llm::StopReason::kContextFull) line += "; cut off because the context is full";
  fmt::print(stderr, "{}\n", line);
}

Result<llm::Grammar> read_schema(const std::string& argument) {
  const bool is_inline = argument.starts_with('{');
  GANGLION_ASSIGN(const std::string text,
                  is_inline ? argument : read_file(argument, llm::kMaxSchemaBytes));
  auto grammar = llm::grammar_of_schema(text);
  GANGLION_TRY(grammar.status().within(is_inline ? "--schema" : argument));
  return grammar;
}

Result<llm::Session> open_draft(const std::string& name, llm::ThreadPool& pool, size_t context) {
  GANGLION_ASSIGN(const std::string path, resolve_model(name));
  GANGLION_ASSIGN(const auto model, llm::Model::load(path));
  GANGLION_ASSIGN(llm::Session session, llm::Session::create(model, pool, {context}));
  session.warm_up();
  return session;
}

Status run(const Arguments& arguments) {
  GANGLION_ASSIGN(const std::string path, resolve_model(arguments.model));
  GANGLION_ASSIGN(const auto model, llm::Model::load(path));
  GANGLION_ASSIGN(const auto prompt, prompt_tokens(*model, arguments));
  std::optional<llm::Constraint> constraint;
  if (!arguments.schema.empty()) {
    GANGLION_ASSIGN(llm::Grammar grammar, read_schema(arguments.schema));
    constraint.emplace(std::move(grammar), model->tokenizer());
  }
  llm::SessionOptions options = arguments.engine;
  options.context = arguments.context > 0 ? arguments.context : prompt.size() + arguments.tokens;
  if (!arguments.adapter.empty()) {
    GANGLION_ASSIGN(options.adapter, llm::Adapter::load(arguments.adapter));
  }
  llm::ThreadPool pool(arguments.threads);
  GANGLION_ASSIGN(const auto batcher, llm::Batcher::create(model, pool, options));
  batcher->warm_up();
  std::optional<llm::Session> smaller;
  if (!arguments.draft.empty()) {
    GANGLION_ASSIGN(smaller, open_draft(arguments.draft, pool, options.context));
  }
  llm::Drafter drafter(smaller ? &*smaller : nullptr);
  const llm::SamplerOptions sampler{arguments.temperature, static_cast<size_t>(arguments.top_k),
                                    arguments.top_p, static_cast<uint64_t>(arguments.seed)};
  const llm::GenerateOptions how{static_cast<size_t>(arguments.tokens), sampler,
                                 constraint ? &*constraint : nullptr,
                                 arguments.no_speculation ? nullptr : &drafter};
  GANGLION_ASSIGN(const auto result, llm::generate(*batcher, prompt, how, show_text));
  if (result.stop == llm::StopReason::kCancelled || !show_text("\n"))
    return errno_failure("cannot write the output");
  report(result, prompt.size());
  return {};
}

const Registration kGenerate([] {
  const auto arguments = std::make_shared<Arguments>();
  return Command{
      "generate",
      "Stream a model's reply to a prompt",
      {{"MODEL", "A store name or a GGUF file", &arguments->model, true},
       {"PROMPT", "The user's message, or - for standard input", &arguments->prompt, true},
       {"--system", "A system message", &arguments->system},
       {.names = "--raw",
        .help = "Continue the prompt without the chat template",
        .target = &arguments->raw,
        .excludes = "--system"},
       {"--adapter", "A LoRA adapter in GGUF format", &arguments->adapter},
       {"--schema", "A JSON schema for the reply, or a file with one; {} is any JSON",
        &arguments->schema},
       {"--draft", "A smaller model with the same vocabulary, to guess tokens", &arguments->draft},
       {.names = "--no-speculation",
        .help = "Guess no tokens; the reply is the same",
        .target = &arguments->no_speculation,
        .excludes = "--draft"},
       {"-n,--tokens", "The most tokens to generate", &arguments->tokens, false, 1, 1 << 24},
       {"--context", "The context's length; 0 fits the prompt and the reply", &arguments->context,
        false, 0, 1 << 24},
       threads_option(arguments->threads),
       {"--temperature", "0 always takes the likeliest token", &arguments->temperature, false, 0,
        100},
       {"--top-k", "Sample from this many tokens; 0 for all", &arguments->top_k},
       {"--top-p", "Sample from tokens up to this total probability", &arguments->top_p, false, 0,
        1},
       {"--seed", "The sampler's seed", &arguments->seed},
       byte_cache_option(arguments->engine),
       shortlist_option(arguments->engine)},
      [arguments] { return run(*arguments); }};
});

}  // namespace
}  // namespace ganglion::cli::generate_command
