#pragma once

#include <array>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/units.h"
#include "llm/text/conversation.h"
#include "llm/token.h"

namespace ganglion::serve {

// A conversation if that has messages, and otherwise `text`. Either follows `tokens`.
struct Prompt {
  // Goes to the model as it is, so the special tokens that it spells take effect.
  std::string text;
  // Goes through the model's template. Special tokens that it spells stay plain text.
  llm::Conversation conversation;
  std::vector<llm::Token> tokens;
  std::string go_template;  // In place of the model's.
  std::string suffix;       // What follows the reply, for a model that fills in the middle.
};

// What is empty comes from the model's stored parameters, and failing those is Ollama's default.
struct Sampling {
  std::optional<double> temperature;
  std::optional<double> top_k;
  std::optional<double> top_p;
  std::optional<double> min_p;
  std::optional<double> repeat_penalty;
  std::optional<double> presence_penalty;
  std::optional<double> frequency_penalty;
  std::optional<double> penalty_window;  // Negative for the whole context.
  std::optional<double> max_tokens;      // 0 or less fills the context.
  std::optional<int64_t> seed;           // Negative for a random one.
  std::vector<std::string> stops;        // Beside the model's own.
  std::vector<std::pair<llm::Token, float>> biases;
};

// The numbers above by Ollama's names, with its defaults.
struct SamplingOption {
  const char* name;
  std::optional<double> Sampling::*member;
  double usual;
};

constexpr std::array<SamplingOption, 9> kSamplingOptions{
    {{"temperature", &Sampling::temperature, 0.8},
     {"top_k", &Sampling::top_k, 40},
     {"top_p", &Sampling::top_p, 0.9},
     {"min_p", &Sampling::min_p, 0},
     {"repeat_penalty", &Sampling::repeat_penalty, 1.1},
     {"presence_penalty", &Sampling::presence_penalty, 0},
     {"frequency_penalty", &Sampling::frequency_penalty, 0},
     {"repeat_last_n", &Sampling::penalty_window, 64},
     {"num_predict", &Sampling::max_tokens, -1}}};

struct Generate {
  Sampling sampling;
  std::string schema;  // A JSON schema that the reply satisfies.
  bool must_call_tool = false;
  bool may_call_several = true;
  std::optional<size_t> odds;  // Report each token's odds, with this many of the likeliest.
  bool wants_tokens = false;   // Fill Answer::context.
};

// How likely each option is to come next.
struct Score {
  std::vector<std::string> options;
};

// The prompt is not used.
struct Embed {
  std::vector<std::string> inputs;
};

// Only loads the model.
struct Load {};

// What to do with a prompt that the context cannot hold. The answer says what was dropped.
enum class Overflow : uint8_t {
  kRefuse,
  kDropMessages,  // The oldest, but never a system message or the last.
  kCut,           // Messages first, and then tokens.
};

struct Request {
  std::string model;  // A name in the catalog, never a path. Empty for the default model.
  Prompt prompt;
  std::variant<Generate, Score, Embed, Load> work;
  size_t context = 0;  // 0 for the model's.
  Overflow overflow = Overflow::kRefuse;
  std::optional<Seconds> keep_alive;  // How long the model then stays. Negative for ever.
  bool may_reuse = true;              // Take a cached answer, or join an identical request.
};

struct TokenText {
  std::string text;  // May be part of a character.
  float log_probability = 0;
};

struct Odds {
  TokenText chosen;
  std::vector<TokenText> likeliest;
};

// A stretch of a generated reply.
struct Piece {
  std::string text;
  std::string thinking;
  std::vector<llm::ToolCall> tool_calls;
  std::vector<Odds> odds;

  void append(const Piece& more) {
    text += more.text;
    thinking += more.thinking;
    tool_calls.insert(tool_calls.end(), more.tool_calls.begin(), more.tool_calls.end());
    odds.insert(odds.end(), more.odds.begin(), more.odds.end());
  }
  bool empty() const {
    return text.empty() && thinking.empty() && tool_calls.empty() && odds.empty();
  }
};

struct Answer {
  Piece reply;                      // For Generate: all the pieces together.
  bool is_cut = false;              // The tokens or the context ran out.
  std::vector<llm::Token> context;  // The prompt and the reply.

  // For Score. A score is a logit if every option is one token, and otherwise a log-likelihood.
  std::vector<float> scores;
  std::vector<double> probabilities;  // Among the options.

  std::vector<std::vector<float>> embeddings;  // For Embed. Not normalised.

  size_t prompt_tokens = 0;
  size_t reused_tokens = 0;  // Of the prompt's, from a shared prefix.
  size_t reply_tokens = 0;
  size_t dropped_messages = 0;
  size_t dropped_tokens = 0;
  double wait_seconds = 0;  // From submit() to the start of inference, with any loading.
  double prefill_seconds = 0;
  double decode_seconds = 0;
};

}  // namespace ganglion::serve
