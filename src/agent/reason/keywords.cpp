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
    {"flood|burst|spike|surge|load test|stress|ddos|volum|backup",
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

}  // namespace

Reading read_by_keyword(std::string_view note, std::string_view subject) {
  const std::string text = as_words(note);
  if (!is_about(text, as_words(subject)) ||
      mentions(text,
               "no longer|not expect|never expect|isnt expect|arent expect|not normal|isnt normal|"
               "not legit|not allowed|not authori|cancel|withdrawn|revoked|expired|ended|finished|"
               "is over|used to|should never|should not|lifted")) {
    return Reading::kNothing;
  }
  if (mentions(text, "ask|approval|confirm|sign off|consult|check with|page |call |human|before")) {
    return Reading::kAsk;
  }
  if (mentions(text, "limit|throttl|polic|shap|cap ")) return Reading::kLimit;
  if (mentions(text,
               "expect|normal|legit|allow|fine|ok |okay|test|drill|exercise|ignore|authori|"
               "approved|whitelist|benign|harmless|false positive|not an attack|leave|hands off|"
               "not block|dont block|never block|not drop|dont drop|never drop|not filter|"
               "dont filter|never filter|not mitigat|dont mitigat|no action|routine")) {
    return Reading::kAllow;
  }
  return mentions(text, "drop|block|discard|deny|blackhole|null route") ? Reading::kDrop
                                                                        : Reading::kNothing;
}

}  // namespace ganglion::agent
