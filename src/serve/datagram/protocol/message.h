#pragma once

#include <optional>
#include <string>
#include <vector>

#include "serve/datagram/protocol/packet.h"

// What packets carry: a question, and the response to it. Each is a series of records.
namespace ganglion::datagram {

enum class Role : uint8_t { kSystem, kUser, kAssistant };

struct Turn {
  Role role = Role::kUser;
  std::string text;

  bool operator==(const Turn&) const = default;
};

// What is left empty is for the server to choose.
struct Question {
  std::string model;
  std::vector<Turn> turns;  // These go through the model's chat template.
  std::string raw_prompt;   // In place of turns.
  // If there are any, the response gives the probability of each in place of text.
  std::vector<std::string> options;
  std::string schema;  // A JSON schema that the text satisfies.
  std::vector<std::string> stops;
  std::optional<double> max_tokens;
  std::optional<double> temperature;
  std::optional<double> seed;
  std::optional<double> deadline_seconds;
  bool streams = false;   // Send the text as it is made.
  bool is_fresh = false;  // Take no cached answer.

  bool operator==(const Question&) const = default;
};

enum class Outcome : uint8_t { kAnswered, kFailed, kBusy, kExpired };

struct Response {
  Outcome outcome = Outcome::kAnswered;
  std::string reason;  // Unless it was answered.
  std::string text;
  std::vector<double> probabilities;
  double prompt_tokens = 0;
  double reply_tokens = 0;
  double retry_after_seconds = 0;  // For kBusy. The request did not run.
  bool is_cached = false;
  bool is_cut = false;  // The tokens or the context ran out.

  bool operator==(const Response&) const = default;
};

// Fails if it is longer than kMaxRequestSize.
Result<Buffer> encode(const Question& question);
Result<Question> decode_question(Bytes bytes);

// A stretch of text that goes ahead of the rest of its response.
Buffer encode_text(std::string_view text);
Buffer encode(const Response& response);

// Puts a response together from its bytes, however they are cut.
class ResponseReader {
 public:
  static constexpr size_t kMaxSize = 16 << 20;

  // Returns the text that these bytes complete, valid until the next call.
  Result<std::string_view> add(Bytes bytes);
  bool is_whole() const { return is_whole_; }
  Response& response() { return response_; }

 private:
  Buffer pending_;
  size_t size_ = 0;
  Response response_;
  bool is_whole_ = false;
};

}  // namespace ganglion::datagram
