#include "agent/notes/note.h"

#include <algorithm>
#include <set>

#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"

namespace ganglion::agent {
namespace {

using nic::Address;
constexpr auto kNone = std::string_view::npos;
constexpr size_t kMaxFileBytes = size_t{2} << 20;

Mention spanning(const nic::Prefix& prefix) {
  const Address fixed = Address{~0ULL, ~0ULL}.masked(prefix.bits());
  return {prefix.first(), {prefix.first().high | ~fixed.high, prefix.first().low | ~fixed.low}};
}

// 10.0.5.x and 10.0.*
std::string wildcards_as_prefix(const std::string& text) {
  std::string fixed = text;
  while (fixed.ends_with(".x") || fixed.ends_with(".*")) fixed.resize(fixed.size() - 2);
  if (fixed == text) return text;
  const auto octets = std::count(fixed.begin(), fixed.end(), '.') + 1;
  for (auto octet = octets; octet < 4; ++octet) fixed += ".0";
  return fmt::format("{}/{}", fixed, 8 * octets);
}

std::optional<Mention> read_addresses(const std::string& text) {
  if (const auto prefix = nic::Prefix::parse(wildcards_as_prefix(text)); prefix.ok()) {
    return spanning(*prefix);
  }
  const size_t dash = text.find('-');
  const auto first = Address::parse(text.substr(0, dash));
  if (!first || dash == kNone) return std::nullopt;
  auto last = Address::parse(text.substr(dash + 1));
  if (const auto octet = whole_number(text.substr(dash + 1), 255); octet && first->is_v4()) {
    last = first->masked(120).plus(*octet);
  }
  if (!last || *last < *first || last->is_v4() != first->is_v4()) return std::nullopt;
  return Mention{*first, *last};
}

// As in "host10.0.0.1", where a space is missing.
bool holds_four_numbers(std::string_view text) {
  size_t dots = 0;
  for (size_t at = 1; at + 1 < text.size() && dots < 3; ++at) {
    if (is_digit(text[at])) continue;
    dots = text[at] == '.' && is_digit(text[at - 1]) && is_digit(text[at + 1]) ? dots + 1 : 0;
  }
  return dots == 3;
}

bool looks_like_address(std::string_view text) {
  const bool dotted =
      is_digit(text[0]) && text.find_first_not_of("0123456789./-:") == kNone &&
      std::count(text.begin(), text.end(), '.') >= (text.find('/') == kNone ? 3 : 2);
  return dotted || holds_four_numbers(text) ||
         (text.find("::") != kNone && text.find_first_not_of("0123456789abcdef:/") == kNone);
}

bool looks_like_host_name(const Word& word) {
  const std::string_view text = word.text;
  if (is_digit(text[0]) || text.size() < 3 || text.find_first_of("/:") != kNone ||
      word.is_one_of({"ipv4", "ipv6", "icmpv6", "dhcpv6", "snmpv1", "snmpv2", "snmpv3", "http2",
                      "http3", "iperf3", "hping3", "e.g", "i.e", "a.m", "p.m", "layer-7",
                      "tier-1"})) {
    return false;
  }
  return is_digit(text.back()) || text.find('.') != kNone;
}

std::optional<PortRange> read_ports(std::string_view text) {
  const size_t dash = text.find('-');
  const auto low = whole_number(text.substr(0, dash), UINT16_MAX);
  const auto high = dash == kNone ? low : whole_number(text.substr(dash + 1), UINT16_MAX);
  if (!low || !high || *high < *low) return std::nullopt;
  return PortRange{static_cast<uint16_t>(*low), static_cast<uint16_t>(*high)};
}

class NoteReader {
 public:
  explicit NoteReader(Note& note) : note_(note), words_(split_words(note.text)) {}

  Status read() {
    std::vector<Word> others;
    for (size_t index = 0; index < words_.size(); ++index) {
      const Word& word = words_[index];
      if (take_address(index) || take_ports(index)) continue;
      if (looks_like_address(word.text))
        return invalid("'{}' is not an address or prefix", word.text);
      if (looks_like_host_name(word)) note_.host_name = word.text;
      others.push_back(word);
    }
    const bool only_these_ports = std::any_of(others.begin(), others.end(), [&](const Word& word) {
      return word.text == "only" && clauses_with_ports_.contains(word.clause);
    });
    for (const Word& word : others) {
      if (!only_these_ports && !clauses_with_ports_.contains(word.clause))
        note_.portless_words.push_back(word.text);
    }
    GANGLION_ASSIGN(note_.schedule, Schedule::read(others));
    return {};
  }

 private:
  Mention::Role role_at(size_t index) const {
    if (follows(words_, index, 2, {"except", "excluding"})) return Mention::Role::kException;
    if (follows(words_, index, 1, {"from", "src", "source"})) return Mention::Role::kSender;
    if (follows(words_, index, 1,
                {"to", "dst", "against", "on", "at", "toward", "towards", "scans"})) {
      return Mention::Role::kReceiver;
    }
    const bool continues_list =
        !note_.mentions.empty() &&
        last_mention_ + (follows(words_, index, 1, {"and", "or"}) ? 2 : 1) == index;
    return continues_list ? note_.mentions.back().role : Mention::Role::kAny;
  }

  bool take_address(size_t index) {
    const Word& word = words_[index];
    size_t end = word.end;
    auto mention = read_addresses(word.text);
    // 10.0.0.1:53, or a label as in "host:10.0.0.1".
    if (const size_t colon = word.text.find(':');
        !mention && colon != kNone && colon == word.text.rfind(':')) {
      const auto ports = read_ports(word.text.substr(colon + 1));
      mention = read_addresses(ports ? word.text.substr(0, colon) : word.text.substr(colon + 1));
      if (mention && ports) {
        add_ports(*ports, word);
        end = word.begin + colon;
      }
    }
    if (!mention) return false;
    mention->role = role_at(index);
    mention->begin = word.begin;
    mention->end = end;
    mention->clause = word.clause;
    note_.mentions.push_back(*mention);
    last_mention_ = index;
    return true;
  }

  // "port 53", "ports 80, 443 and 8000-8100", "udp/53" and "53/udp".
  bool take_ports(size_t index) {
    std::string_view text = words_[index].text;
    bool announced =
        follows(words_, index, 1, {"port", "ports", "sport", "dport"}) ||
        (last_port_ && *last_port_ + (follows(words_, index, 1, {"and", "or"}) ? 2 : 1) == index);
    if (text.starts_with("udp/") || text.starts_with("tcp/")) {
      text.remove_prefix(4);
      announced = true;
    } else if (text.ends_with("/udp") || text.ends_with("/tcp")) {
      text.remove_suffix(4);
      announced = true;
    }
    const size_t before = note_.ports.size();
    while (announced && !text.empty()) {
      const std::string_view part = text.substr(0, text.find('/'));
      if (const auto ports = read_ports(part)) add_ports(*ports, words_[index]);
      text.remove_prefix(std::min(text.size(), part.size() + 1));
    }
    if (note_.ports.size() == before) return false;
    last_port_ = index;
    return true;
  }

  void add_ports(PortRange ports, const Word& word) {
    note_.port_offsets.push_back(word.begin);
    note_.ports.push_back(ports);
    clauses_with_ports_.insert(word.clause);
  }

  Note& note_;
  std::vector<Word> words_;
  std::set<size_t> clauses_with_ports_;
  size_t last_mention_ = 0;
  std::optional<size_t> last_port_;
};

}  // namespace

std::string Mention::to_string() const {
  const nic::Prefix prefix = nic::Prefix(first).widened_to(last);
  const bool is_prefix = prefix.first() == first && spanning(prefix).last == last;
  return is_prefix ? prefix.to_string() : first.to_string() + "-" + last.to_string();
}

Result<std::vector<Note>> parse_notes(std::string_view text) {
  if (text.find('\0') != kNone) return invalid("it is not plain text; save it as UTF-8");
  std::vector<Note> notes;
  TypedLines lines(text);
  while (const std::optional<std::string> content = lines.next()) {
    const size_t line = lines.number();
    if (content->size() > kMaxNoteBytes) {
      return invalid("line {} is longer than the limit of {} bytes", line, kMaxNoteBytes);
    }
    if (notes.size() == kMaxNotes)
      return invalid("it has more than the limit of {} notes", kMaxNotes);
    Note& note = notes.emplace_back(Note{line, printable(*content)});
    GANGLION_TRY(NoteReader(note).read().within(fmt::format("line {}", line)));
  }
  return notes;
}

Result<std::vector<Note>> load_notes(const std::string& path) {
  GANGLION_ASSIGN(const std::string text, read_file(path, kMaxFileBytes));
  auto notes = parse_notes(text);
  if (!notes.ok()) return notes.status().within(path);
  return notes;
}

}  // namespace ganglion::agent
