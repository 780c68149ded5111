#pragma once

#include "base/json_text.h"
#include "serve/api/api.h"

namespace ganglion::serve {

// What Ollama's and OpenAI's routes for inference have in common.

struct Outcome {
  const Answer& answer;
  Source source;
  Seconds total;

  // The members that only Ganglion has, each only where it has something to say.
  void add_notes(JsonObject& record) const;
};

// Both run on the server's thread.
struct Responder {
  std::string_view stream_type;  // Empty for one whole response.
  std::function<std::string(const Piece&)> piece;
  std::function<std::string(const Outcome&)> last;  // The whole response, or the end of the stream.
};

// Fails if the body had a fault. Otherwise responds in time, or cancels if the client goes.
Status submit(Api& api, const Call& call, Request request, Responder responder);

// `model`, or its older name `name`.
std::string model_of(const Fields& body);
// With the model, `keep_alive`, and num_ctx from Ollama's `options`.
Request request_of(const Fields& body);
// Fills in what Ollama's `options` give.
void read_options(const Fields& options, Sampling& sampling);
// Takes both APIs' forms.
std::vector<llm::Message> messages_of(const Fields& body);
std::vector<llm::Tool> tools_of(const Fields& body);
// One message from the user, after any `system`.
std::vector<llm::Message> single_turn(const Fields& body, std::string prompt);
// From `logprobs` and `top_logprobs`.
std::optional<size_t> odds_wanted(const Fields& body);

std::string odds_json(const std::vector<Odds>& odds);
// `prefix` and some random letters.
std::string new_id(std::string_view prefix);
// The first `dimensions` values, or with 0 all, scaled to a length of 1.
std::vector<float> normalised(std::vector<float> embedding, size_t dimensions);
std::string floats_json(const std::vector<float>& values);

}  // namespace ganglion::serve
