#include "serve/datagram/protocol/message.h"

#include <charconv>

#include "base/text.h"

namespace ganglion::datagram {
namespace {

enum Kind : uint8_t {
  kModel = 1,
  kSystemTurn = 2,  // Plus a Role.
  kUserTurn = 3,
  kAssistantTurn = 4,
  kRawPrompt = 5,
  kOption = 6,
  kSchema = 7,
  kStop = 8,
  kMaxTokens = 9,
  kTemperature = 10,
  kSeed = 11,
  kDeadline = 12,
  kStreams = 13,
  kFresh = 14,

  kText = 64,
  kProbability = 65,
  kPromptTokens = 66,
  kReplyTokens = 67,
  kRetryAfter = 68,
  kCached = 69,
  kCut = 70,
  kEnd = 128,  // Plus an Outcome.
};

constexpr size_t kRecordHeader = 3;
constexpr size_t kMaxValue = 65535;

void put_record(Buffer& out, int kind, std::string_view value = {}) {
  put_number(out, kind, 1);
  put_number(out, value.size(), 2);
  out.insert(out.end(), value.begin(), value.end());
}

void put_text(Buffer& out, Kind kind, std::string_view text) {
  if (!text.empty()) put_record(out, kind, text);
}

void put_decimal(Buffer& out, Kind kind, const std::optional<double>& number) {
  if (number) put_record(out, kind, fmt::format("{}", *number));
}

struct Record {
  int kind;
  std::string_view value;
};

// Takes a record off the front, if a whole one is there.
std::optional<Record> take_record(Bytes& bytes) {
  if (bytes.size() < kRecordHeader) return std::nullopt;
  const size_t size = nic::load_be16(&bytes[1]);
  if (bytes.size() < kRecordHeader + size) return std::nullopt;
  const Record record{bytes[0],
                      {reinterpret_cast<const char*>(bytes.data()) + kRecordHeader, size}};
  bytes = bytes.subspan(kRecordHeader + size);
  return record;
}

Result<double> decimal(const Record& record, std::string_view what, double low, double high) {
  double number = 0;
  const char* last = record.value.end();
  const auto [end, error] = std::from_chars(record.value.begin(), last, number);
  if (error == std::errc() && end == last && number >= low && number <= high) return number;
  return invalid("{} must be a number from {} to {}", what, low, high);
}

constexpr double kMaxWhole = 1e15;

Status read_into(Question& question, const Record& record) {
  const std::string text(record.value);
  const auto set = [&](std::optional<double>& target, std::string_view what, double low,
                       double high) -> Status {
    GANGLION_ASSIGN(target, decimal(record, what, low, high));
    return {};
  };
  switch (record.kind) {
    case kModel:
      question.model = text;
      return {};
    case kSystemTurn:
    case kUserTurn:
    case kAssistantTurn:
      question.turns.push_back({static_cast<Role>(record.kind - kSystemTurn), text});
      return {};
    case kRawPrompt:
      question.raw_prompt = text;
      return {};
    case kOption:
      question.options.push_back(text);
      return {};
    case kSchema:
      question.schema = text;
      return {};
    case kStop:
      question.stops.push_back(text);
      return {};
    case kMaxTokens:
      return set(question.max_tokens, "the most tokens", 1, 1 << 24);
    case kTemperature:
      return set(question.temperature, "the temperature", 0, 100);
    case kSeed:
      return set(question.seed, "the seed", 0, kMaxWhole);
    case kDeadline:
      return set(question.deadline_seconds, "the deadline", 0, 1e6);
    case kStreams:
      question.streams = true;
      return {};
    case kFresh:
      question.is_fresh = true;
      return {};
    default:
      return invalid("this server does not know records of kind {}", record.kind);
  }
}

// Kinds that a later version adds are passed over.
Status read_into(Response& response, const Record& record) {
  if (record.kind == kText) response.text += record.value;
  if (record.kind == kCached) response.is_cached = true;
  if (record.kind == kCut) response.is_cut = true;
  if (record.kind >= kEnd) {
    const bool is_known = record.kind <= kEnd + static_cast<int>(Outcome::kExpired);
    response.outcome = is_known ? static_cast<Outcome>(record.kind - kEnd) : Outcome::kFailed;
    response.reason = record.value;
  }
  if (record.kind < kProbability || record.kind > kRetryAfter) return {};
  GANGLION_ASSIGN(const double number, decimal(record, "a figure in the response", 0, kMaxWhole));
  if (record.kind == kProbability) response.probabilities.push_back(number);
  if (record.kind == kPromptTokens) response.prompt_tokens = number;
  if (record.kind == kReplyTokens) response.reply_tokens = number;
  if (record.kind == kRetryAfter) response.retry_after_seconds = number;
  return {};
}

}  // namespace

Result<Buffer> encode(const Question& question) {
  Buffer out;
  put_text(out, kModel, question.model);
  for (const Turn& turn : question.turns) {
    put_record(out, kSystemTurn + static_cast<int>(turn.role), turn.text);
  }
  put_text(out, kRawPrompt, question.raw_prompt);
  for (const std::string& option : question.options) put_record(out, kOption, option);
  put_text(out, kSchema, question.schema);
  for (const std::string& stop : question.stops) put_record(out, kStop, stop);
  put_decimal(out, kMaxTokens, question.max_tokens);
  put_decimal(out, kTemperature, question.temperature);
  put_decimal(out, kSeed, question.seed);
  put_decimal(out, kDeadline, question.deadline_seconds);
  if (question.streams) put_record(out, kStreams);
  if (question.is_fresh) put_record(out, kFresh);
  if (out.size() <= kMaxRequestSize) return out;
  return invalid("the request takes {} bytes, and the limit is {}", with_commas(out.size()),
                 with_commas(kMaxRequestSize));
}

Result<Question> decode_question(Bytes bytes) {
  Question question;
  while (const std::optional<Record> record = take_record(bytes)) {
    GANGLION_TRY(read_into(question, *record));
  }
  if (!bytes.empty()) return invalid("the request ends inside a record");
  if (question.turns.empty() == question.raw_prompt.empty()) {
    return invalid("a request needs either turns or a raw prompt");
  }
  return question;
}

Buffer encode_text(std::string_view text) {
  Buffer out;
  for (size_t start = 0; start < text.size(); start += kMaxValue) {
    put_record(out, kText, text.substr(start, kMaxValue));
  }
  return out;
}

Buffer encode(const Response& response) {
  Buffer out = encode_text(response.text);
  for (const double probability : response.probabilities) {
    put_decimal(out, kProbability, probability);
  }
  if (response.prompt_tokens > 0) put_decimal(out, kPromptTokens, response.prompt_tokens);
  if (response.reply_tokens > 0) put_decimal(out, kReplyTokens, response.reply_tokens);
  if (response.retry_after_seconds > 0) put_decimal(out, kRetryAfter, response.retry_after_seconds);
  if (response.is_cached) put_record(out, kCached);
  if (response.is_cut) put_record(out, kCut);
  put_record(out, kEnd + static_cast<int>(response.outcome),
             std::string_view(response.reason).substr(0, kMaxValue));
  return out;
}

Result<std::string_view> ResponseReader::add(Bytes bytes) {
  size_ += bytes.size();
  if (size_ > kMaxSize) return invalid("the response is over {} bytes", with_commas(kMaxSize));
  pending_.insert(pending_.end(), bytes.begin(), bytes.end());
  const size_t known = response_.text.size();
  Bytes rest = pending_;
  while (!is_whole_) {
    const std::optional<Record> record = take_record(rest);
    if (!record) break;
    GANGLION_TRY(read_into(response_, *record));
    is_whole_ = record->kind >= kEnd;
  }
  pending_.erase(pending_.begin(), pending_.end() - std::ssize(rest));
  return std::string_view(response_.text).substr(known);
}

}  // namespace ganglion::datagram
