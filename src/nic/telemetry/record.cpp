#include "nic/telemetry/record.h"

#include <algorithm>
#include <bit>
#include <cctype>

#include "base/text.h"
#include "nic/telemetry/elements.h"

namespace ganglion::nic {
namespace {

bool suits(FieldType type, size_t size) {
  switch (type) {
    case FieldType::kUnsigned:
      return size >= 1 && size <= 8;
    case FieldType::kFloat:
      return size == 4 || size == 8;
    case FieldType::kAddress:
      return size == 4 || size == 16;
    case FieldType::kMac:
      return size == 6;
    default:
      return true;
  }
}

}  // namespace

std::string_view name(ExportProtocol protocol) {
  constexpr std::array<std::string_view, 5> kNames{"unknown", "sflow5", "netflow5", "netflow9",
                                                   "ipfix"};
  return kNames[static_cast<size_t>(protocol)];
}

std::string_view name(RecordKind kind) {
  constexpr std::array<std::string_view, kRecordKindCount> kNames{"flow", "sample", "options",
                                                                  "counters"};
  return kNames[static_cast<size_t>(kind)];
}

std::string_view name(ExportFault fault) {
  constexpr std::array<std::string_view, kExportFaultCount> kNames{
      "not_allowed",  "unknown_version", "cut_short",      "malformed",
      "bad_template", "no_template",     "unknown_format", "trailing_bytes"};
  return kNames[static_cast<size_t>(fault)];
}

ExportField make_field(std::string_view name, FieldType type, Bytes value) {
  ExportField field{name, suits(type, value.size()) ? type : FieldType::kBytes, value};
  if (field.type == FieldType::kUnsigned) {
    for (const uint8_t byte : value) field.number = field.number << 8 | byte;
  }
  return field;
}

std::string ExportField::label() const {
  if (name.empty()) return fmt::format("unknown_{}_{}", enterprise, id);
  std::string text(name);
  if (enterprise != kReverseEnterprise) return text;
  text[0] = static_cast<char>(std::toupper(text[0]));
  return "reverse" + text;
}

Address ExportField::address() const {
  return value.size() == 4 ? Address::v4(load_be32(value.data()))
                           : Address{load_be64(value.data()), load_be64(&value[8])};
}

double ExportField::real() const {
  return value.size() == 4 ? std::bit_cast<float>(load_be32(value.data()))
                           : std::bit_cast<double>(load_be64(value.data()));
}

std::string ExportField::text() const {
  switch (type) {
    case FieldType::kUnsigned:
      return std::to_string(number);
    case FieldType::kFloat:
      return fmt::format("{}", real());
    case FieldType::kAddress:
      return address().to_string();
    case FieldType::kMac:
      return to_string(load_native<Mac>(value.data()));
    case FieldType::kText:
      return printable(std::string(value.begin(), std::find(value.begin(), value.end(), 0)));
    case FieldType::kBytes:
      break;
  }
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const uint8_t byte : value) hex += {kDigits[byte >> 4], kDigits[byte & 15]};
  return hex;
}

}  // namespace ganglion::nic
