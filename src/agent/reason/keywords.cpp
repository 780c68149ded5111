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

bool is_about(const std::string& note, const std::string& subject,
              std::initializer_list<std::span<const Topic>> narrowest_first) {
  for (const auto topics : narrowest_first) {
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

Reading reading_of_words(const std::string& text) {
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

constexpr std::string_view kRefusals =
    "not |never|dont |no |nothing|nobody|mustnt|cant |cannot|avoid|forbid|prohibit|off limits|"
    "hands off|alone|banned|untouch|stay|keep off|disabled|exempt";
constexpr std::string_view kConsents =
    "may |can |ok |okay|fine|allow|free|prefer|permit|welcome|should|go ahead|first";
constexpr auto kMoveTopics = std::to_array<Topic>({
    {"slow|shap|throttl|limit |cap |capp|squeez|polic|bandwidth|full speed", "slow"},
    {"rout|move|moving|divert|fail over|failover|onto|detour|spill|offload|shift|path", "move"},
    {"priorit|qos|dscp|queue|fast lane|preferential|mark", "prioritize"},
});
constexpr auto kLinkTopic = std::to_array<Topic>({{"this link|another link", "move"}});
constexpr auto kFaultTopics = std::to_array<Topic>({
    {"flap|bounc|recabl|carrier|up and down|cabl", "flapping"},
    {"loss|lossy|loses|drops packets|retransmi", "loss"},
    {"congest|saturat|bottleneck|full|maxed", "congestion"},
    {"mtu|mss|black hole|blackhole|jumbo|clamp", "mtu"},
    {"stall|zero window|window|reading|backpressure", "stalled"},
    {"dns|resolver|lookup|name server", "dns"},
    {"conflict|duplicate|same address|same ip|vrrp|arp|clash", "conflict"},
    {"unplug|disconnect|link down|link is down|is dark", "link down"},
    {"latency|rtt|round trip|delay", "latency"},
    {"slow|sluggish", "slow"},
});
constexpr auto kServiceTopic =
    std::to_array<Topic>({{"service|refus|listen|daemon|dead|crash", "dead service"}});
constexpr auto kAttackTopic =
    std::to_array<Topic>({{"flood|attack|scan|amplif|ddos|burst|block|filter", "attack"}});
constexpr std::string_view kRepairs =
    "fix|repair|clamp|touch|chang|remed|heal|act |action|pin |rerout|correct|interven|work around";

// Without the parts that speak only of other hosts or links.
std::string parts_about_us(std::string_view note) {
  std::string text = ascii_lowercase(note);
  for (const std::string_view joint : {" but ", ". ", " while ", " whereas "}) {
    for (size_t at = 0; (at = text.find(joint, at)) != std::string::npos;)
      text.replace(at, joint.size(), ";");
  }
  std::string kept;
  for (size_t begin = 0; begin < text.size();) {
    const size_t end = std::min(text.find(';', begin), text.size());
    const std::string part = as_words(std::string_view(text).substr(begin, end - begin));
    if (!mentions(part, "another ") || mentions(part, "this |only|except")) kept += part;
    begin = end + 1;
  }
  return kept;
}

}  // namespace

Leave leave_by_keyword(std::string_view note, std::string_view subject) {
  const std::string text = parts_about_us(note);
  if (!is_about(as_words(note), as_words(subject), {kMoveTopics, kLinkTopic, kAttackTopic}) ||
      mentions(text, kEndings)) {
    return Leave::kSilent;
  }
  if (mentions(text, kAsks) && !negates(text, "need")) return Leave::kAsk;
  // Not "only on Mondays".
  const bool is_sole = mentions(text, "only this|only another|only the |host only|link only") &&
                       !mentions(text, "only between|only on ");
  if (is_sole || mentions(text, "except")) {
    const bool is_named = mentions(text, "this ");
    const bool frees_the_named = is_sole || mentions(text, kRefusals);
    return is_named == frees_the_named ? Leave::kYes : Leave::kNever;
  }
  if (mentions(text, kRefusals)) return Leave::kNever;
  return mentions(text, kConsents) ? Leave::kYes : Leave::kSilent;
}

Handling handling_by_keyword(std::string_view note, std::string_view subject) {
  const std::string text = parts_about_us(note);
  if (!is_about(as_words(note), as_words(subject), {kFaultTopics, kServiceTopic, kAttackTopic}) ||
      mentions(text, kEndings) || negates(text, "expect|normal|ignore")) {
    return Handling::kSilent;
  }
  if (negates(text, "alert|report|page|tell|notif|alarm|wake|ticket")) return Handling::kQuiet;
  if (mentions(text, "ask|approv|confirm|sign off|consult|check with|permission|consent|before") &&
      !negates(text, "need") && !mentions(text, "without asking")) {
    return Handling::kAsk;
  }
  if (negates(text, kRepairs)) return mentions(text, "without") ? Handling::kAsk : Handling::kTell;
  if (mentions(text,
               "expect|normal|ignore|known|maintenance|planned|on purpose|by design|mute|"
               "suppress|silence|deliberate|intention|decommission|harmless")) {
    return Handling::kQuiet;
  }
  if (mentions(text, kRepairs)) return Handling::kFix;
  return mentions(text, "report|tell|notify|alert|hands off|ticket") ? Handling::kTell
                                                                     : Handling::kSilent;
}

Reading feedback_by_keyword(std::string_view comment) {
  const std::string text = as_words(comment);
  if (mentions(text, "one off|one time|just this once")) return Reading::kNothing;
  if (mentions(text, "too harsh|too much|overkill|gentler")) return Reading::kLimit;
  const Reading reading = reading_of_words(text);
  const bool is_own = mentions(text, "was our|is our|thats our|that was us|was me|backup");
  return reading == Reading::kNothing && is_own ? Reading::kAllow : reading;
}

Reading read_by_keyword(std::string_view note, std::string_view subject) {
  const std::string text = as_words(note);
  if (!is_about(text, as_words(subject), {kSpecificTopics, kBroadTopics, kVolume}) ||
      mentions(text, kEndings))
    return Reading::kNothing;
  return reading_of_words(text);
}

}  // namespace ganglion::agent
