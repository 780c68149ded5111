// The stored form of an ExporterTable. docs/telemetry.md describes it.

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <sstream>

#include "base/atomic_file.h"
#include "base/file.h"
#include "nic/telemetry/exporter_table.h"

namespace ganglion::nic {
namespace {

constexpr std::string_view kMagic = "ganglion-templates ";
constexpr std::string_view kVersion = "1";
constexpr std::string_view kLastLine = "end";
constexpr size_t kMaxFileSize = size_t{256} << 20;
constexpr std::array<std::string_view, 5> kScopes{"sampler", "template", "interface", "domain",
                                                  "exporter"};

std::optional<ExportTemplate> parse_layout(std::istream& in, bool is_options) {
  ExportTemplate layout{is_options};
  while (!(in >> std::ws).eof()) {
    ExportTemplate::Field field;
    in >> field.enterprise >> field.id >> field.length >> field.is_scope;
    if (!in || field.length == 0 || layout.fields.size() == ExportTemplate::kMaxFields) {
      return std::nullopt;
    }
    layout.fields.push_back(field);
  }
  return layout.fields.empty() ? std::nullopt : std::optional(layout);
}

}  // namespace

std::string ExporterTable::serialise() const {
  std::string text = fmt::format("{}{}\n", kMagic, kVersion);
  for (const auto& [address, exporter] : exporters_) {
    // Oldest first, so that reading them back keeps the latest the latest.
    std::map<uint64_t, std::string> lines;
    for (const auto& [key, layout] : exporter.templates) {
      std::string& line = lines[layout.tick] =
          fmt::format("{} {} {} {} {} {}", layout.value.is_options ? "options" : "template",
                      address.to_string(), name(key.protocol), key.domain, key.id, key.port);
      for (const ExportTemplate::Field& f : layout.value.fields) {
        line += fmt::format("  {} {} {} {:d}", f.enterprise, f.id, f.length, f.is_scope);
      }
    }
    for (const auto& [key, rate] : exporter.rates) {
      lines[rate.tick] =
          fmt::format("rate {} {} {} {} {}", address.to_string(),
                      kScopes[static_cast<size_t>(key.scope)], key.domain, key.id, rate.value);
    }
    for (const auto& [tick, line] : lines) text += line + '\n';
  }
  return text + fmt::format("{}\n", kLastLine);
}

bool ExporterTable::parse_line(const std::string& line) {
  std::istringstream in(line);
  std::string kind;
  std::string address;
  std::string word;
  in >> kind >> address >> word;
  const auto exporter = Address::parse(address);
  if (!exporter) return false;
  if (kind == "rate") {
    const auto* scope = std::find(kScopes.begin(), kScopes.end(), word);
    RateKey key{static_cast<RateKey::Scope>(scope - kScopes.begin())};
    uint32_t rate = 0;
    in >> key.domain >> key.id >> rate;
    if (!in || !in.eof() || scope == kScopes.end() || rate == 0 || rate > kMaxSamplingRate) {
      return false;
    }
    set_rate(*exporter, key, rate);
    return true;
  }
  TemplateKey key{word == "ipfix" ? ExportProtocol::kIpfix : ExportProtocol::kNetflow9};
  in >> key.domain >> key.id >> key.port;
  if (!in || word != name(key.protocol) || (kind != "template" && kind != "options")) return false;
  auto layout = parse_layout(in, kind == "options");
  if (layout) set_template(*exporter, key, *layout);
  return layout.has_value();
}

Result<ExporterTable> ExporterTable::parse(std::string_view text) {
  std::istringstream in{std::string(text)};
  std::string line;
  std::getline(in, line);
  if (!line.starts_with(kMagic)) return invalid("this is not a file of templates");
  if (line.substr(kMagic.size()) != kVersion) {
    return failure(Code::kUnsupported, "its format is version {:.20}, and only {} can be read",
                   line.substr(kMagic.size()), kVersion);
  }
  ExporterTable table;
  for (size_t number = 2; std::getline(in, line); ++number) {
    if (line == kLastLine && (in >> std::ws).eof()) return table;
    if (!table.parse_line(line)) return invalid("line {} is damaged", number);
  }
  return invalid("the file is cut short");
}

Result<ExporterTable> ExporterTable::load(const std::string& path) {
  if (access(path.c_str(), F_OK) != 0 && errno == ENOENT) return ExporterTable();
  GANGLION_ASSIGN(const std::string text, read_file(path, kMaxFileSize));
  auto table = parse(text);
  GANGLION_TRY(table.status().within(path));
  return table;
}

Status ExporterTable::save(const std::string& path) const {
  const std::string text = serialise();
  GANGLION_ASSIGN(auto file, AtomicFile::create(path));
  GANGLION_TRY(file.write({reinterpret_cast<const uint8_t*>(text.data()), text.size()}));
  return file.commit();
}

}  // namespace ganglion::nic
