#include "agent/notes/references.h"

#include <algorithm>

#include "base/text.h"

namespace ganglion::agent {
namespace {

// The first word of each row stands for the row.
constexpr auto kTrafficNames = std::to_array<std::string_view>({
    "backups backup",
    "replication",
    "video",
    "voice voip",
    "updates",
    "guests guest",
    "downloads",
    "uploads",
    "logs",
    "mail email",
    "payments",
    "telemetry",
});
constexpr auto kLinkNames = std::to_array<std::string_view>({
    "lte 4g 5g cellular wwan",
    "satellite starlink vsat",
    "fibre fiber",
    "dsl adsl vdsl",
    "mpls",
    "vpn",
    "microwave",
    "wifi wi-fi wlan",
});
constexpr std::string_view kInterfaceStems =
    "eth en eno ens enp enx em wlan wlp wwan wwp lte wan lan bond br vlan tun tap wg ppp veth p pf "
    "swp ib gre vxlan uplink dsl";
// Between a name and the address that it names.
constexpr size_t kMostWordsToAName = 3;

bool lists(std::string_view row, std::string_view word) {
  return !word.empty() && fmt::format(" {} ", row).find(fmt::format(" {} ", word)) != row.npos;
}

std::string_view row_of(std::span<const std::string_view> rows, std::string_view word) {
  for (const std::string_view row : rows) {
    if (lists(row, word)) return row.substr(0, row.find(' '));
  }
  return {};
}

std::string_view stem_of(std::string_view word) {
  return word.substr(0, word.find_first_of("0123456789"));
}

bool is_link_noun(const Word& word) {
  return word.is_one_of({"link", "line", "path", "route", "uplink", "circuit", "connection",
                         "modem", "interface", "wan", "isp", "provider", "carrier"});
}

// A reference, by the words that it spans.
struct Stretch {
  Reference reference;
  size_t first = 0;
  size_t last = 0;
};

class ReferenceFinder {
 public:
  ReferenceFinder(const Note& note, std::span<const std::string> interfaces)
      : note_(note), interfaces_(interfaces), words_(split_words(note.text)) {}

  std::vector<Reference> find() {
    for (size_t index = 0; index < words_.size(); ++index) {
      if (auto stretch = stretch_at(index)) {
        index = stretch->last;
        if (!joins_previous(*stretch)) stretches_.push_back(*std::move(stretch));
      }
    }
    std::vector<bool> describes(stretches_.size());
    for (size_t index = 0; index < stretches_.size(); ++index) {
      describes[index] = (index + 1 < stretches_.size() && gives_name(index, index + 1)) ||
                         (index > 0 && gives_name(index, index - 1));
    }
    std::vector<Reference> references;
    for (size_t index = 0; index < stretches_.size(); ++index) {
      if (describes[index]) continue;
      Stretch& stretch = stretches_[index];
      stretch.reference.begin = words_[stretch.first].begin;
      stretch.reference.end = words_[stretch.last].end;
      references.push_back(std::move(stretch.reference));
    }
    return references;
  }

 private:
  bool is_interface(const std::string& word) const {
    const std::string_view stem = stem_of(word);
    if (stem.size() < word.size() && lists(kInterfaceStems, stem)) return true;
    return (word.size() > 2 || stem.size() < word.size()) &&
           std::any_of(interfaces_.begin(), interfaces_.end(),
                       [&](const std::string& known) { return ascii_lowercase(known) == word; });
  }

  void take_before(Stretch& stretch, std::initializer_list<std::string_view> words) const {
    const size_t free_from = stretches_.empty() ? 0 : stretches_.back().last + 1;
    if (stretch.first > free_from && follows(words_, stretch.first, 1, words)) --stretch.first;
  }

  std::optional<Stretch> stretch_at(size_t index) const {
    const Word& word = words_[index];
    const Word* next = index + 1 < words_.size() && words_[index + 1].begin == word.end + 1
                           ? &words_[index + 1]
                           : nullptr;
    Stretch stretch{{}, index, index};
    Reference& found = stretch.reference;
    for (const Mention& mention : note_.mentions) {
      if (mention.begin == word.begin) found.address = &mention;
    }
    for (size_t port = 0; port < note_.ports.size(); ++port) {
      if (note_.port_offsets[port] == word.begin) found.ports.push_back(note_.ports[port]);
    }
    if (found.address != nullptr) return stretch;
    if (!found.ports.empty()) {
      take_before(stretch, {"port", "ports", "sport", "dport"});
      take_before(stretch, {"udp", "tcp"});
      return stretch;
    }
    const bool precedes_link_noun = next != nullptr && is_link_noun(*next);
    if (is_interface(word.text)) {
      found.interface = word.text;
    } else if (found.name = row_of(kLinkNames, word.text); found.name.empty()) {
      found.name = row_of(kTrafficNames, word.text);
      if (found.name.empty() || precedes_link_noun) return std::nullopt;
      if (next != nullptr && next->is_one_of({"traffic", "jobs", "job", "stream", "streams",
                                              "calls", "server", "flows", "network"})) {
        ++stretch.last;
      }
      take_before(stretch, {"the", "our"});
      return stretch;
    }
    found.names_a_link = true;
    stretch.last += precedes_link_noun ? 1 : 0;
    take_before(stretch, {"the", "our"});
    return stretch;
  }

  Words between(const Stretch& a, const Stretch& b) const {
    const size_t from = std::min(a.last, b.last) + 1;
    return Words(words_).subspan(from, std::max(a.first, b.first) - from);
  }

  // "10.0.0.5 port 873" and "port 873 on 10.0.0.5" are one reference.
  bool joins_previous(const Stretch& stretch) {
    if (stretches_.empty()) return false;
    Reference& previous = stretches_.back().reference;
    const Reference& next = stretch.reference;
    const bool adds_ports = previous.address != nullptr && !next.ports.empty() && !next.address;
    const bool adds_address = !previous.ports.empty() && !previous.address && next.address;
    const Words gap = between(stretches_.back(), stretch);
    const bool continues_list = !previous.ports.empty() && adds_ports;
    const bool is_close =
        words_[stretch.first].clause == words_[stretches_.back().last].clause &&
        (gap.empty() ||
         (gap.size() == 1 && (continues_list ? gap[0].is_one_of({"and", "or"})
                                             : gap[0].is_one_of({"on", "at", "to", "of"}))));
    if (!is_close || !(adds_ports || adds_address)) return false;
    if (adds_address) previous.address = next.address;
    previous.ports.insert(previous.ports.end(), next.ports.begin(), next.ports.end());
    stretches_.back().last = stretch.last;
    return true;
  }

  // "The backups to 10.0.0.5" and "wwan0 is our LTE link", but not "slow 10.0.0.5 for the video".
  bool gives_name(size_t from, size_t to) {
    const Stretch& name = stretches_[from];
    Reference& named = stretches_[to].reference;
    const Words gap = between(name, stretches_[to]);
    const auto ties = [](const Word& word) {
      return word.is_one_of({"is",    "are",      "the",    "our",   "a",      "an",
                             "to",    "from",     "on",     "at",    "runs",   "run",
                             "takes", "carries",  "does",   "hosts", "sends",  "go",
                             "goes",  "receives", "serves", "uses",  "use",    "come",
                             "comes", "nightly",  "live",   "all",   "handles"});
    };
    // With no word between them, a comma parts them.
    const size_t gap_begin = words_[std::min(name.last, stretches_[to].last)].end;
    const size_t gap_end = words_[std::max(name.first, stretches_[to].first)].begin;
    const bool is_parted = note_.text.find_first_of(",;.", gap_begin) < gap_end;
    if (!name.reference.is_only_a_name() || named.is_only_a_name() || !named.name.empty() ||
        name.reference.names_a_link != named.names_a_link || is_parted ||
        gap.size() > kMostWordsToAName || !std::all_of(gap.begin(), gap.end(), ties)) {
      return false;
    }
    named.name = name.reference.name;
    return true;
  }

  const Note& note_;
  std::span<const std::string> interfaces_;
  std::vector<Word> words_;
  std::vector<Stretch> stretches_;
};

}  // namespace

std::vector<Reference> references_in(const Note& note, std::span<const std::string> interfaces) {
  return ReferenceFinder(note, interfaces).find();
}

std::string_view link_name_of(std::string_view interface) {
  return row_of(kLinkNames, stem_of(interface));
}

}  // namespace ganglion::agent
