#include "serve/datagram/translate.h"

namespace ganglion::datagram {
namespace {

Outcome outcome_of(serve::Ending ending) {
  switch (ending) {
    case serve::Ending::kAnswered:
      return Outcome::kAnswered;
    case serve::Ending::kBusy:
      return Outcome::kBusy;
    case serve::Ending::kExpired:
      return Outcome::kExpired;
    case serve::Ending::kFailed:
      break;
  }
  return Outcome::kFailed;
}

}  // namespace

serve::Request request_for(Question question) {
  serve::Request request{.model = std::move(question.model), .may_reuse = !question.is_fresh};
  request.prompt.text = std::move(question.raw_prompt);
  for (Turn& turn : question.turns) {
    constexpr std::array kRoles{"system", "user", "assistant"};
    request.prompt.conversation.messages.push_back(
        {kRoles[static_cast<size_t>(turn.role)], std::move(turn.text)});
  }
  if (!question.options.empty()) {
    request.work = serve::Score{std::move(question.options)};
    return request;
  }
  serve::Generate generate{.schema = std::move(question.schema)};
  generate.sampling.temperature = question.temperature;
  generate.sampling.max_tokens = question.max_tokens;
  generate.sampling.stops = std::move(question.stops);
  if (question.seed) generate.sampling.seed = static_cast<int64_t>(*question.seed);
  request.work = std::move(generate);
  return request;
}

Response response_for(const serve::Reply& reply, size_t streamed) {
  Response response{.outcome = outcome_of(reply.ending),
                    .reason = reply.status.message(),
                    .retry_after_seconds = reply.retry_after.count()};
  if (!reply.answer) return response;
  const serve::Answer& answer = *reply.answer;
  response.text = answer.reply.text.substr(std::min(streamed, answer.reply.text.size()));
  response.probabilities = answer.probabilities;
  response.prompt_tokens = static_cast<double>(answer.prompt_tokens);
  response.reply_tokens = static_cast<double>(answer.reply_tokens);
  response.is_cached = reply.source == serve::Source::kCached;
  response.is_cut = answer.is_cut;
  return response;
}

}  // namespace ganglion::datagram
