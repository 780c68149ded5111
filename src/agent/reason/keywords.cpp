#include <algorithm>

#include "agent/reason/heuristic.h"
#include "base/text.h"

namespace ganglion::agent {
namespace {

// Whether any of the phrases, which '|' separates, starts a word of the text.
bool mentions(const std::string& text, std::string_view phrases) {
  while (!phrases.empty()) {
    const std::string_view phrase = phrases.substr(0, phrases.find('|'));
    if (text.find(" " + std::string(phrase)) != std::string::npos) return true;
    phrases.remove_prefix(std::min(phrases.size(), phrase.size() + 1));
  }
  return false;
}

std::string as_words(std::string_view text) {
  std::string words = " " + ascii_lowercase(text) + " ";
  std::erase(words, '\'');
  std::replace_if(
      words.begin(), words.end(),
      [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); }, ' ');
  return words;
}

struct Topic {
  std::string_view in_note;
  std::string_view in_subject;
};

// The most specific topics that a note mentions decide what it is about.
constexpr auto kSpecificTopics = std::to_array<Topic>({
    {"syn ack|synack|backscatter", "syn ack"},
    {"syn |syns|half open|connection", "syn flood"},
    {"dns|resolver", "dns"},
    {"ntp", "ntp"},
    {"snmp", "snmp"},
    {"memcache", "memcached"},
    {"ssdp|upnp", "ssdp"},
    {"ldap|cldap", "ldap"},
    {"isakmp|ike", "isakmp"},
    {"icmp|ping", "icmp"},
    {"frag", "fragment"},
    {"http|request|crawler", "http"},
    {"scan|sweep|nmap|nessus|probe", "scan|sweep"},
    {"login|password|ssh|rdp|brute", "password"},
    {"arp|vrrp|mac ", "arp"},
    {"dhcp|lease", "dhcp"},
    {"tunnel|iodine", "tunnel"},
});
constexpr auto kBroadTopics = std::to_array<Topic>({
    {"amp |amplif|reflect", "amplification|reflection"},
    {"udp", "udp|amplification|dns flood"},
    {"tcp", "syn|tcp"},
});
constexpr auto kVolume = std::to_array<Topic>({
    {"flood|burst|spike|surge|load test|stress|ddos|volum|backup|storm",
     "flood|amplification|reflection"},
});

bool is_about(const std::string& note, const std::string& subject) {
  for (const auto topics :
       std::to_array<std::span<const Topic>>({kSpecificTopics, kBroadTopics, kVolume})) {
    bool names_one = false;
    for (const Topic& topic : topics) {
      if (!mentions(note, topic.in_note)) continue;
      if (mentions(subject, topic.in_subject)) return true;
      names_one = true;
    }
    if (names_one) return false;
  }
  return true;
}

constexpr std::string_view kNegations =
    "not |never |dont |no |nothing |nobody |mustnt |cant |cannot ";
constexpr std::string_view kBlocks =
    "block|drop|filter|mitigat|discard|deny|blackhol|null route|touch|scrub|interfer|interven|"
    "act |action|stop|cut|kill|reject|refuse|rule|acl";
constexpr std::string_view kLimits =
    "limit|throttl|police|policer|policing|shap|cap |capp|slow|ceiling|trickle";
constexpr std::string_view kAsks =
    "ask|approval|confirm|sign off|signoff|consult|check with|page |call |phone |ring |human|"
    "permission|consent|go ahead|green light|escalat|manual|wake |wait for|decision|before";
constexpr std::string_view kAllows =
    "expect|normal|legit|allow|fine|ok |okay|test|drill|exercise|ignore|authori|approved|whitelist|"
    "benign|harmless|false positive|false alarm|leave|hands off|routine|exempt|honeypot|"
    "let |permit|deliberate|intend|intentional|on purpose|by design|planned|sanction|ours |pass ";
constexpr std::string_view kEndings =
    "no longer|cancel|withdr|revoked|rescind|expired|lapsed|ended|finished|is over|are over|"
    "used to|lifted|called off|any more|anymore";

// Whether one of `phrases` starts within a few words after a negation.
bool negates(const std::string& text, std::string_view phrases) {
  constexpr size_t kReach = 28;
  for (size_t at = text.find(' '); at != std::string::npos; at = text.find(' ', at + 1)) {
    const std::string word = text.substr(at, text.find(' ', at + 1) - at) + " ";
    if (mentions(word, kNegations) && mentions(text.substr(at, kReach), phrases)) return true;
  }
  return false;
}

}  // namespace

Reading read_by_keyword(std::string_view note, std::string_view subject) {
  const std::string text = as_words(note);
  if (!is_about(text, as_words(subject)) || mentions(text, kEndings)) return Reading::kNothing;
  const bool forbids_blocking = negates(text, kBlocks);
  if (forbids_blocking && mentions(text, "without|unless|until we|until i ")) return Reading::kAsk;
  if (mentions(text, kAsks) && !negates(text, "ask|approval|need")) return Reading::kAsk;
  if (mentions(text, kLimits) && !negates(text, "limit|throttl")) return Reading::kLimit;
  if (forbids_blocking || negates(text, "attack|hostile|malicious")) return Reading::kAllow;
  if (negates(text, kAllows)) return Reading::kNothing;
  if (mentions(text, kAllows)) return Reading::kAllow;
  return mentions(text, "drop|block|discard|deny|blackhole|null route|kill|reject")
             ? Reading::kDrop
             : Reading::kNothing;
}

}  // namespace ganglion::agent
