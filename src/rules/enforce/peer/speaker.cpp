#include "rules/enforce/peer/speaker.h"

#include <fcntl.h>
#include <poll.h>

#include <cerrno>

#include "base/stopwatch.h"
#include "base/text.h"
#include "rules/enforce/peer/peer.h"
#include "rules/enforce/printed.h"

namespace ganglion::rules {
namespace {

struct Dialect {
  std::string_view equals;
  std::string_view ipv6_protocol;
  std::string_view between_flags;
  std::array<std::string_view, 8> flags;
};
constexpr Dialect kGoBgp{"==", "protocol", "", {"F", "S", "R", "P", "A", "U", "E", "C"}};
constexpr Dialect kExaBgp{
    "=", "next-header", "+", {"fin", "syn", "rst", "push", "ack", "urg", "ece", "cwr"}};

// All of the bits that are set, and none of the others.
std::string exact_flags(uint32_t value, const Dialect& dialect) {
  std::array<std::vector<std::string>, 2> names;
  for (size_t bit = 0; bit < 8; ++bit) names[value >> bit & 1].emplace_back(dialect.flags[bit]);
  std::vector<std::string> tests;
  if (!names[1].empty()) tests.push_back("=" + joined(names[1], dialect.between_flags));
  if (!names[0].empty()) tests.push_back("!" + joined(names[0], dialect.between_flags));
  return joined(tests, "&");
}

// The name and the values of each component but the addresses.
std::vector<std::pair<std::string, std::string>> components(const Match& match,
                                                            const Dialect& dialect) {
  constexpr std::array<std::string_view, 11> kNames{
      "protocol", "fragment", "source-port", "destination-port", "tcp-flags",    "",
      "",         "",         "icmp-type",   "icmp-code",        "packet-length"};
  std::vector<std::pair<std::string, std::string>> all;
  for (const auto& [field, ranges] : match.conditions) {
    std::vector<std::string> values;
    for (const Range range : ranges) {
      if (field == Field::kLaterFragment) {
        values.emplace_back(range.low == 0 ? "!is-fragment" : "is-fragment");
      } else if (field == Field::kTcpFlags) {
        for (uint32_t flags = range.low; flags <= range.high; ++flags)
          values.push_back(exact_flags(flags, dialect));
      } else {
        values.push_back(range.low == range.high ? fmt::format("{}{}", dialect.equals, range.low)
                                                 : fmt::format(">={}&<={}", range.low, range.high));
      }
    }
    const bool is_next_header = field == Field::kProtocol && !match.destination.is_v4();
    all.emplace_back(is_next_header ? dialect.ipv6_protocol : kNames.at(static_cast<size_t>(field)),
                     joined(values, " "));
  }
  return all;
}

std::string flow_action(const BgpRoute& route) {
  if (!route.bytes_per_second) return "accept";
  return *route.bytes_per_second == 0 ? "discard"
                                      : fmt::format("rate-limit {}", *route.bytes_per_second);
}

const std::string& blackhole_hop(const BgpRoute& route, const Settings& settings) {
  return route.match.destination.is_v4() ? settings.blackhole_next_hop_ipv4
                                         : settings.blackhole_next_hop_ipv6;
}

class GoBgp final : public Speaker {
 public:
  GoBgp(std::string_view address, Settings settings)
      : host_(address.substr(0, address.rfind(':'))),
        port_(address.substr(address.rfind(':') + 1)),
        settings_(std::move(settings)) {
    std::erase_if(host_, [](char letter) { return letter == '[' || letter == ']'; });
  }

  Status announce(const BgpRoute& route) override { return change("add", route); }
  Status withdraw(const BgpRoute& route) override { return change("del", route); }

  // A router's whole table would be a million lines.
  Result<std::string> listing(const BgpRoute& route) override {
    if (route.is_flow) return rib(route, {});
    return rib(route, {with_length(route.match.destination)});
  }

  bool keeps_apart(const BgpRoute& route) const override { return !route.is_flow; }

 private:
  Result<std::string> rib(const BgpRoute& route, std::vector<std::string> words) const {
    const std::string family = fmt::format("ipv{}{}", route.match.destination.is_v4() ? 4 : 6,
                                           route.is_flow ? "-flowspec" : "");
    words.insert(words.begin(), {"gobgp", "-u", host_, "-p", port_, "global", "rib", "-a", family});
    return call_peer(std::move(words), "", settings_.peer_timeout);
  }

  Status change(const std::string& verb, const BgpRoute& route) const {
    const Match& match = route.match;
    std::vector<std::string> words{verb};
    if (route.is_flow) {
      words.insert(words.end(), {"match", "destination", with_length(match.destination)});
      if (match.source_net) words.insert(words.end(), {"source", with_length(*match.source_net)});
      for (const auto& [key, values] : components(match, kGoBgp))
        words.insert(words.end(), {key, values});
      const std::string action = flow_action(route);
      words.insert(words.end(), {"then", std::string(value_after(action, ""))});
      if (action.starts_with("rate")) words.emplace_back(value_after(action, " "));
    } else {
      words.insert(words.end(),
                   {with_length(match.destination), "nexthop", blackhole_hop(route, settings_),
                    "community", settings_.blackhole_community, "identifier", "26465"});
    }
    words.insert(words.end(), {"large-community", route.tag()});
    return rib(route, std::move(words)).status();
  }

  std::string host_;
  std::string port_;
  Settings settings_;
};

// Through the named pipes that exabgpcli uses.
class ExaBgp final : public Speaker {
 public:
  ExaBgp(std::string_view path, Settings settings) : path_(path), settings_(std::move(settings)) {}

  Status announce(const BgpRoute& route) override {
    return ask("announce " + wording(route)).status();
  }
  Status withdraw(const BgpRoute& route) override {
    return ask("withdraw " + wording(route)).status();
  }
  Result<std::string> listing(const BgpRoute& /*route*/) override {
    return ask("show adj-rib out extensive");
  }
  bool keeps_apart(const BgpRoute& /*route*/) const override { return false; }

 private:
  std::string wording(const BgpRoute& route) const {
    const Match& match = route.match;
    if (!route.is_flow) {
      return fmt::format("route {} next-hop {} community [ {} ] large-community [ {} ]",
                         with_length(match.destination), blackhole_hop(route, settings_),
                         settings_.blackhole_community, route.tag());
    }
    std::string tests = fmt::format("destination {}; ", with_length(match.destination));
    if (match.source_net) tests += fmt::format("source {}; ", with_length(*match.source_net));
    for (const auto& [key, values] : components(match, kExaBgp))
      tests += fmt::format("{} [ {} ]; ", key, values);
    return fmt::format("flow route {{ match {{ {}}} then {{ {}; large-community [ {} ]; }} }}",
                       tests, flow_action(route), route.tag());
  }

  // Both are also open the other way, so that no read meets an end and no write a SIGPIPE.
  Result<std::string> ask(const std::string& command) const {
    constexpr size_t kMaxAnswer = size_t{64} << 20;
    GANGLION_ASSIGN(const Place pipes, Place::of("exabgp", "pipes"));
    GANGLION_ASSIGN(const Descriptor turn, pipes.take_turn());
    GANGLION_TRY(wait_for_reader());
    const Descriptor in(::open((path_ + ".in").c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
    const Descriptor out(::open((path_ + ".out").c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
    if (!is_pipe(in) || !is_pipe(out)) return invalid("{}.in and .out are not named pipes", path_);

    std::array<char, 4096> buffer{};
    while (read(out.get(), buffer.data(), buffer.size()) > 0) {
    }
    const std::string line = command + "\n";
    if (write(in.get(), line.data(), line.size()) != std::ssize(line)) {
      return failure(Code::kSystem, "ExaBGP is not reading its commands");
    }
    std::string answer = "\n";
    for (const Stopwatch waiting; waiting.seconds() < settings_.peer_timeout.count();) {
      pollfd readable{out.get(), POLLIN};
      poll(&readable, 1, 50);
      answer.append(buffer.data(),
                    std::max<ssize_t>(read(out.get(), buffer.data(), buffer.size()), 0));
      if (answer.ends_with("\ndone\n")) return answer;
      if (answer.ends_with("\nerror\n") || answer.size() > kMaxAnswer) {
        return failure(Code::kSystem, "ExaBGP refused '{}'", command.substr(0, 200));
      }
    }
    return failure(Code::kNetwork, "ExaBGP did not answer");
  }

  // ExaBGP opens the pipe a moment after it starts.
  Status wait_for_reader() const {
    for (const Stopwatch waiting;; usleep(10'000)) {
      const Descriptor probe(::open((path_ + ".in").c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
      if (probe.valid()) return {};
      if (errno != ENXIO || waiting.seconds() > settings_.peer_timeout.count()) {
        return errno_failure(fmt::format("ExaBGP does not read {}.in", path_));
      }
    }
  }

  static bool is_pipe(const Descriptor& file) {
    struct stat about {};
    return fstat(file.get(), &about) == 0 && S_ISFIFO(about.st_mode);
  }

  std::string path_;
  Settings settings_;
};

}  // namespace

std::string BgpRoute::tag() const {
  const std::string id = id_of({.match = match, .packets_per_second = is_flow ? 1U : 0U});
  return fmt::format("{}{}:{}", kOurBgpTags, number_after(id.substr(0, 8), "", 16),
                     number_after(id.substr(8), "", 16));
}

std::unique_ptr<Speaker> Speaker::open(std::string_view target, const Settings& settings) {
  const std::string_view where = value_after(target, " ", "\n");
  if (target.starts_with("exabgp ")) return std::make_unique<ExaBgp>(where, settings);
  return std::make_unique<GoBgp>(where, settings);
}

}  // namespace ganglion::rules
