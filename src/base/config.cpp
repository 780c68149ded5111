#include "base/config.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/file.h"
#include "base/json_text.h"
#include "base/text.h"

namespace ganglion {
namespace {

constexpr size_t kMaxFileBytes = 1 << 20;
constexpr size_t kMaxListItems = 4096;
constexpr size_t kMaxShownBytes = 80;

using Settings = std::vector<Setting>;
using Texts = std::vector<std::string>;

std::vector<std::unique_ptr<ConfigSection> (*)()>& makers() {
  static std::vector<std::unique_ptr<ConfigSection> (*)()> list;
  return list;
}

std::string shown(std::string_view text) { return printable(text.substr(0, kMaxShownBytes)); }

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

std::string_view last_part(std::string_view key) { return key.substr(key.rfind('.') + 1); }

// The known key or section with the nearest last part, which also finds a key in the wrong section.
std::string suggestion(const std::string& unknown, const Settings& settings) {
  const std::string key = ascii_lowercase(shown(unknown));
  std::pair<size_t, size_t> least{last_part(key).size() / 3 + 2, 0};
  std::string nearest;
  for (const Setting& setting : settings) {
    for (size_t end = 0; end != std::string::npos;) {
      end = setting.key.find('.', end + 1);
      const std::string known = setting.key.substr(0, end);
      const std::pair distance{edit_distance(last_part(key), last_part(known)),
                               edit_distance(key, known)};
      if (distance >= least) continue;
      least = distance;
      nearest = known;
    }
  }
  return nearest.empty() ? "" : "; did you mean '" + nearest + "'?";
}

Status check_range(const Setting& setting, double value, std::string_view unit = "") {
  if (value >= setting.min && value <= setting.max) return {};
  return invalid("it must be between {}{} and {}{}", setting.min, unit, setting.max, unit);
}

Result<std::string> text_of(const YAML::Node& node, const Setting& setting) {
  if (!node.IsScalar()) return invalid("it {}", node.IsNull() ? "has no value" : "takes one value");
  const Texts& choices = setting.choices;
  if (!choices.empty() && std::find(choices.begin(), choices.end(), node.Scalar()) == choices.end())
    return invalid("'{}' is not one of: {}", shown(node.Scalar()), joined(choices, ", "));
  return node.Scalar();
}

// One value stands for a list of one.
Status assign_list(const YAML::Node& node, const Setting& setting, Texts& list) {
  list.clear();
  if (node.IsMap()) return invalid("it takes a list");
  if (node.IsScalar()) {
    GANGLION_ASSIGN(list.emplace_back(), text_of(node, setting));
  }
  for (const auto& item : node) {
    GANGLION_ASSIGN(list.emplace_back(), text_of(item, setting));
  }
  return {};
}

Status assign(const YAML::Node& node, const Setting& setting) {
  if (auto* const* list = std::get_if<Texts*>(&setting.target))
    return assign_list(node, setting, **list);
  GANGLION_ASSIGN(const std::string text, text_of(node, setting));
  if (auto* const* flag = std::get_if<bool*>(&setting.target)) {
    if (YAML::convert<bool>::decode(node, **flag)) return {};
    return invalid("'{}' is neither true nor false", shown(text));
  }
  if (auto* const* whole = std::get_if<int64_t*>(&setting.target)) {
    // A leading zero does not mean octal.
    char* end = nullptr;
    **whole = std::strtoll(text.c_str(), &end, text.starts_with("0x") ? 16 : 10);
    if (text.empty() || *end != 0) return invalid("'{}' is not a whole number", shown(text));
    return check_range(setting, static_cast<double>(**whole));
  }
  if (auto* const* number = std::get_if<double*>(&setting.target)) {
    if (YAML::convert<double>::decode(node, **number)) return check_range(setting, **number);
    return invalid("'{}' is not a number", shown(text));
  }
  if (auto* const* size = std::get_if<ByteSize*>(&setting.target)) {
    GANGLION_ASSIGN(**size, parse_byte_size(text));
    return check_range(setting, static_cast<double>((*size)->bytes), " bytes");
  }
  if (auto* const* duration = std::get_if<Seconds*>(&setting.target)) {
    GANGLION_ASSIGN(**duration, parse_duration(text));
    return check_range(setting, (*duration)->count(), "s");
  }
  *std::get<std::string*>(setting.target) = text;
  return {};
}

class Reader {
 public:
  explicit Reader(std::string file_name) : file_name_(std::move(file_name)) {}

  Status read(const YAML::Node& mapping, const Settings& settings) {
    std::set<std::string> seen;
    return read_level(mapping, "", settings, seen);
  }

  Status at(const YAML::Mark& mark, const Status& status) const {
    return status.within(fmt::format("{}:{}", file_name_, mark.line + 1));
  }

 private:
  Status read_level(const YAML::Node& mapping, const std::string& prefix, const Settings& settings,
                    std::set<std::string>& seen) {
    if (mapping.IsNull()) return {};
    if (!mapping.IsMap()) return at(mapping.Mark(), invalid("expected lines of 'key: value'"));
    for (const auto& entry : mapping) {
      const std::string key = prefix + entry.first.Scalar();
      const YAML::Mark mark = entry.first.Mark();
      if (!seen.insert(key).second) return at(mark, invalid("'{}' is given twice", shown(key)));
      const auto setting = std::find_if(settings.begin(), settings.end(), [&](const Setting& each) {
        return each.key == key || each.key.starts_with(key + ".");
      });
      if (setting == settings.end())
        return at(mark, invalid("unknown key '{}'{}", shown(key), suggestion(key, settings)));
      GANGLION_TRY(setting->key == key ? read_value(entry.second, mark, *setting)
                                       : read_level(entry.second, key + ".", settings, seen));
    }
    return {};
  }

  Status read_value(const YAML::Node& node, const YAML::Mark& mark, const Setting& setting) {
    const auto refuse = [&](const Status& status) { return at(mark, status.within(setting.key)); };
    if (node.size() > kMaxListItems)
      return refuse(invalid("it has more than {} items", kMaxListItems));
    if (const auto* list = std::get_if<ListOf>(&setting.target)) {
      if (!node.IsSequence() && !node.IsNull()) return refuse(invalid("it takes a list"));
      for (const auto& item : node) GANGLION_TRY(read(item, list->add()));
    } else {
      GANGLION_TRY(refuse(assign(node, setting)));
    }
    return setting.check ? refuse(setting.check()) : Status();
  }

  std::string file_name_;
};

struct ValuePrinter {
  std::string operator()(const bool* value) const { return *value ? "true" : "false"; }
  std::string operator()(const int64_t* value) const { return std::to_string(*value); }
  std::string operator()(const double* value) const { return fmt::format("{}", *value); }
  std::string operator()(const Seconds* value) const { return fmt::format("{}s", value->count()); }
  std::string operator()(const std::string* value) const { return json_string(*value); }
  std::string operator()(const ListOf& /*list*/) const { return "[]"; }
  std::string operator()(const Texts* values) const { return json_strings(*values); }
  std::string operator()(const ByteSize* value) const {
    const bool is_round = value->bytes > 0 && value->bytes % (1 << 20) == 0;
    return is_round ? fmt::format("{}MiB", value->bytes >> 20) : std::to_string(value->bytes);
  }
};

}  // namespace

void Config::enrol(std::unique_ptr<ConfigSection> (*make)()) noexcept { makers().push_back(make); }

Config::Config() {
  for (const auto make : makers()) sections_.push_back(make());
}

Result<Config> Config::load(const std::string& path) {
  GANGLION_ASSIGN(const std::string yaml, read_file(path, kMaxFileBytes));
  return parse(yaml, path);
}

Result<Config> Config::parse(const std::string& yaml, const std::string& file_name) {
  Config config;
  Reader reader(file_name);
  try {
    // Not LoadAll(), which never returns from a stray comma.
    GANGLION_TRY(reader.read(YAML::Load(yaml), config.settings()));
  } catch (const YAML::Exception& error) {
    return reader.at(error.mark, invalid("this is not YAML: {}", shown(error.msg)));
  }
  return config;
}

std::vector<Setting> Config::settings() {
  Settings all;
  for (const auto& section : sections_) {
    for (Setting& setting : section->settings()) all.push_back(std::move(setting));
  }
  std::sort(all.begin(), all.end(), [](const auto& a, const auto& b) { return a.key < b.key; });
  return all;
}

std::string Config::to_yaml() {
  std::string yaml;
  std::string previous;
  for (const Setting& setting : settings()) {
    const std::string& key = setting.key;
    std::string indent;
    for (size_t start = 0, dot = 0; (dot = key.find('.', start)) != std::string::npos;
         start = dot + 1, indent += "  ") {
      if (!previous.starts_with(key.substr(0, dot + 1)))
        yaml += fmt::format("{}{}:\n", indent, key.substr(start, dot - start));
    }
    const std::string choices =
        setting.choices.empty() ? "" : " (" + joined(setting.choices, ", ") + ")";
    yaml += fmt::format("{0}# {1}{2}\n{0}{3}: {4}\n", indent, setting.help, choices, last_part(key),
                        std::visit(ValuePrinter(), setting.target));
    previous = key;
  }
  return yaml;
}

}  // namespace ganglion
