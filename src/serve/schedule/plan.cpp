#include "serve/schedule/plan.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "base/text.h"
#include "llm/calibration.h"
#include "llm/grammar/json_schema.h"
#include "serve/schedule/prompt_format.h"

namespace ganglion::serve {
namespace {

using Tokens = std::vector<llm::Token>;
using Part = ReplyReader::Part;

constexpr size_t kMaxStops = 64;
constexpr size_t kMaxStopBytes = 1024;
constexpr size_t kMaxBiases = 1024;
constexpr size_t kMaxAlternatives = 20;
constexpr size_t kMaxTools = 128;
constexpr size_t kMaxOptions = 256;
constexpr size_t kMaxInputs = 2048;

size_t count_of(double number, size_t most) {
  return static_cast<size_t>(std::clamp(number, 0.0, static_cast<double>(most)));
}

class Planner {
 public:
  Planner(const Request& request, const models::ModelCard& card, Engine& engine, bool speculates)
      : request_(request),
        card_(card),
        engine_(engine),
        tokenizer_(engine.model->tokenizer()),
        context_(std::min(request.context, engine.options.context)),
        speculates_(speculates) {}

  Status operator()(const Load& /*work*/) { return {}; }

  Status operator()(const Generate& work) {
    GANGLION_ASSIGN(const PromptFormat format, choose_format());
    const Abilities& can = format.abilities();
    const llm::Conversation& conversation = request_.prompt.conversation;
    GANGLION_TRY(check_abilities(can));
    if (work.must_call_tool && conversation.tools.empty())
      return invalid("there is no tool to call");
    const bool is_held = !work.schema.empty() || work.must_call_tool;
    const bool may_call = work.must_call_tool || (!conversation.tools.empty() && !is_held);
    std::optional<bool> thinks = conversation.thinks;
    if (can.thinks) thinks = !is_held && thinks.value_or(true);

    GANGLION_ASSIGN(llm::GenerateOptions options, options_of(work));
    // Without room kept for the reply, a long chat would end in replies of one token.
    const size_t kept = std::max<size_t>(std::min(options.max_tokens, context_ / 8), 1);
    GANGLION_ASSIGN(Tokens prompt,
                    format.fit(request_, thinks, context_ - kept, context_ - 1, plan_.answer));
    std::string start;
    if (may_call) {
      GANGLION_TRY(constrain_calls(work, *can.calls));
      (work.must_call_tool ? start : options.trigger) = can.calls->trigger;
      for (const llm::Token token : tokenizer_.encode(start, llm::Specials::kParse))
        prompt.push_back(token);
    } else if (is_held) {
      GANGLION_TRY(constrain(work.schema, [&] {
                     return llm::grammar_of_schema(work.schema);
                   }).within("the schema"));
    }
    if (is_held) options.stops.clear();  // One could cut the value short.
    options.constraint = plan_.constraint.get();
    options.max_tokens = std::min(options.max_tokens, context_ - std::min(context_, prompt.size()));
    plan_.reader = ReplyReader(thinks.value_or(false) ? first_part(prompt) : Part::kText,
                               may_call ? can.calls : std::nullopt, start);
    if (work.wants_tokens) plan_.answer.context = prompt;
    plan_.answer.prompt_tokens = prompt.size();
    plan_.tasks.push_back({std::move(prompt), llm::Generate{std::move(options)}});
    return {};
  }

  Status operator()(const Score& work) {
    if (work.options.empty() || work.options.size() > kMaxOptions)
      return invalid("there must be 1 to {} options", kMaxOptions);
    std::vector<Tokens> options;
    Tokens firsts;
    size_t longest = 0;
    for (const std::string& text : work.options) {
      const Tokens& option = options.emplace_back(tokenizer_.encode(text));
      if (option.empty()) return invalid("an option is empty");
      firsts.push_back(option.front());
      longest = std::max(longest, option.size());
    }
    if (longest >= context_) return invalid("an option is longer than the context");
    GANGLION_ASSIGN(const PromptFormat format, choose_format());
    GANGLION_ASSIGN(const Tokens prompt, format.fit(request_, false, context_ - longest,
                                                    context_ - longest, plan_.answer));
    plan_.answer.prompt_tokens = prompt.size();
    plan_.answer.scores.resize(options.size());
    if (longest == 1) {
      plan_.tasks.push_back({prompt, llm::Score{std::move(firsts)}});
      return {};
    }
    for (Tokens& option : options) {
      option.insert(option.begin(), prompt.begin(), prompt.end());
      plan_.tasks.push_back({std::move(option), llm::Likelihood{prompt.size()}});
    }
    return {};
  }

  Status operator()(const Embed& work) {
    if (work.inputs.size() > kMaxInputs) return invalid("there are over {} inputs", kMaxInputs);
    for (const std::string& input : work.inputs) {
      Tokens tokens = tokenizer_.encode_prompt(input, llm::Specials::kAsText);
      const size_t room = context_ - (engine_.embeds_end ? 1 : 0);
      if (tokens.size() > room) {
        if (request_.overflow != Overflow::kCut) {
          return invalid("an input has {} tokens and the context has room for {}", tokens.size(),
                         room);
        }
        plan_.answer.dropped_tokens += tokens.size() - room;
        tokens.resize(room);
      }
      // One empty text should not fail a whole batch.
      if (engine_.embeds_end || (tokens.empty() && tokenizer_.eos()))
        tokens.push_back(*tokenizer_.eos());
      if (tokens.empty()) return invalid("an input is empty");
      plan_.answer.prompt_tokens += tokens.size();
      plan_.tasks.push_back({std::move(tokens), llm::Embed{engine_.embeds_mean}});
    }
    plan_.answer.embeddings.resize(work.inputs.size());
    return {};
  }

  Plan take() { return std::move(plan_); }

 private:
  Result<PromptFormat> choose_format() const {
    return PromptFormat::choose(request_.prompt, card_, engine_.chat_template, tokenizer_);
  }

  Status check_abilities(const Abilities& can) const {
    const Prompt& prompt = request_.prompt;
    const char* lacked = !prompt.conversation.tools.empty() && !can.calls            ? "tools"
                         : prompt.conversation.thinks.value_or(false) && !can.thinks ? "thinking"
                         : !prompt.suffix.empty() && !can.fills_gaps                 ? "insert"
                                                                                     : nullptr;
    return lacked != nullptr ? invalid("{} does not support {}", card_.name, lacked) : Status();
  }

  // Some templates open the thinking themselves.
  Part first_part(const Tokens& prompt) const {
    const std::string ending =
        tokenizer_.decode(std::span(prompt).last(std::min<size_t>(prompt.size(), 12)));
    return trimmed(ending).ends_with(ReplyReader::kThinkingStart) ? Part::kThinking
                                                                  : Part::kMayThink;
  }

  Result<llm::GenerateOptions> options_of(const Generate& work) const {
    const Sampling& asked = work.sampling;
    llm::GenerateOptions options;
    options.max_tokens = *asked.max_tokens >= 1 ? count_of(*asked.max_tokens, context_) : context_;
    options.sampler = {
        .temperature = std::max(*asked.temperature, 0.0),
        .top_k = count_of(*asked.top_k, tokenizer_.size()),
        .top_p = *asked.top_p,
        .seed = *asked.seed >= 0 ? static_cast<uint64_t>(*asked.seed) : std::random_device()(),
        .min_p = *asked.min_p,
        .repeat_penalty = *asked.repeat_penalty > 0 ? *asked.repeat_penalty : 1,
        .presence_penalty = *asked.presence_penalty,
        .frequency_penalty = *asked.frequency_penalty,
        .penalty_window =
            *asked.penalty_window < 0 ? context_ : count_of(*asked.penalty_window, context_),
        .biases = asked.biases};
    options.stops = card_.stops;
    options.stops.insert(options.stops.end(), asked.stops.begin(), asked.stops.end());
    const auto is_long = [](const std::string& stop) { return stop.size() > kMaxStopBytes; };
    if (options.stops.size() > kMaxStops ||
        std::any_of(options.stops.begin(), options.stops.end(), is_long))
      return invalid("there may be {} stop strings, of {} bytes each", kMaxStops, kMaxStopBytes);
    if (asked.biases.size() > kMaxBiases) return invalid("there are over {} biases", kMaxBiases);
    for (const auto& [token, bias] : asked.biases) {
      if (token < 0 || static_cast<size_t>(token) >= tokenizer_.size())
        return invalid("token {} is not in the vocabulary of {}", token, tokenizer_.size());
    }
    options.alternatives = std::min(work.odds.value_or(0), kMaxAlternatives);
    options.drafter = speculates_ ? &engine_.drafter : nullptr;
    return options;
  }

  Status constrain(const std::string& key, const std::function<Result<llm::Grammar>()>& compile) {
    plan_.constraint_key = key;
    plan_.constraint = engine_.constraints->find(key);
    if (plan_.constraint) return {};
    GANGLION_ASSIGN(llm::Grammar grammar, compile());
    plan_.constraint = std::make_shared<llm::Constraint>(std::move(grammar), tokenizer_);
    engine_.constraints->put(key, plan_.constraint, key.size() + plan_.constraint->memory_bytes());
    return {};
  }

  Status constrain_calls(const Generate& work, const llm::CallSyntax& syntax) {
    const std::vector<llm::Tool>& tools = request_.prompt.conversation.tools;
    if (tools.size() > kMaxTools) return invalid("there are over {} tools", kMaxTools);
    // No schema starts like this.
    std::string key =
        fmt::format("calls {} {} {}", syntax.trigger, syntax.arguments_key, work.may_call_several);
    for (const llm::Tool& tool : tools) {
      key += fmt::format(" {} {} {}{}", tool.name.size(), tool.parameters.size(), tool.name,
                         tool.parameters);
    }
    return constrain(key,
                     [&] { return llm::grammar_of_calls(tools, syntax, work.may_call_several); });
  }

  const Request& request_;
  const models::ModelCard& card_;
  Engine& engine_;
  const llm::Tokenizer& tokenizer_;
  size_t context_;
  bool speculates_;
  Plan plan_;
};

}  // namespace

Result<Plan> Plan::make(const Request& request, const models::ModelCard& card, Engine& engine,
                        bool speculates) {
  Planner planner(request, card, engine, speculates);
  GANGLION_TRY(std::visit(planner, request.work));
  return planner.take();
}

void Plan::take(const Request& request, size_t task, llm::Outcome outcome) {
  if (std::holds_alternative<Embed>(request.work)) {
    answer.embeddings[task] = std::move(outcome.values);
    return;
  }
  if (task == 0) answer.reused_tokens = outcome.reused_tokens;
  if (std::holds_alternative<Generate>(request.work)) {
    const llm::Generation& generation = outcome.generation;
    answer.reply_tokens = generation.tokens;
    answer.is_cut = generation.stop == llm::StopReason::kMaxTokens ||
                    generation.stop == llm::StopReason::kContextFull;
    answer.prefill_seconds = generation.prefill_seconds;
    answer.decode_seconds = generation.decode_seconds;
  } else if (std::holds_alternative<llm::Score>(tasks[task].work)) {
    answer.scores = std::move(outcome.values);
  } else {
    answer.scores[task] = std::accumulate(outcome.values.begin(), outcome.values.end(), 0.0F);
  }
}

void Plan::conclude(const Request& request, const llm::Tokenizer& tokenizer) {
  answer.probabilities = llm::calibrated_probabilities(answer.scores);
  if (const auto* work = std::get_if<Generate>(&request.work);
      work != nullptr && work->wants_tokens) {
    for (const llm::Token token : tokenizer.encode(answer.reply.text))
      answer.context.push_back(token);
  }
}

void Plan::return_constraint(Engine& engine) {
  if (!constraint) return;
  // An automaton that has met a limit would answer differently from a fresh one.
  const size_t bytes = constraint->automaton().refused() > 0
                           ? SIZE_MAX
                           : constraint_key.size() + constraint->memory_bytes();
  engine.constraints->put(std::move(constraint_key), std::move(constraint), bytes);
}

size_t bytes_of(const Answer& answer) {
  size_t bytes = sizeof answer + answer.reply.text.capacity() + answer.reply.thinking.capacity() +
                 answer.context.capacity() * sizeof(llm::Token) +
                 answer.scores.size() * (sizeof(float) + sizeof(double));
  for (const llm::ToolCall& call : answer.reply.tool_calls)
    bytes += sizeof call + call.name.size() + call.arguments.size();
  for (const Odds& odds : answer.reply.odds)
    bytes += 2 * sizeof odds + odds.likeliest.capacity() * sizeof(TokenText);
  for (const auto& embedding : answer.embeddings) bytes += embedding.capacity() * sizeof(float);
  return bytes;
}

}  // namespace ganglion::serve
