#include "agent/reason/prompt.h"

#include "agent/reason/traits.h"

namespace ganglion::agent {
namespace {

constexpr std::array<std::string_view, kChoiceCount> kChoiceWords{" drop", " challenge", " limit",
                                                                  " ask", " nothing"};

template <typename Enum>
std::string_view word(Enum value, std::initializer_list<std::string_view> words) {
  return words.begin()[static_cast<size_t>(value)];
}

std::string describe(const Evidence& evidence) {
  const Traits t = traits_of(evidence);
  const Vector lead = evidence.lead();
  std::string text =
      fmt::format("Seen: {}, {} {}", traits(lead).prompt, word(t.pace, {"slow", "brisk", "fast"}),
                  word(t.size, {"tiny", "small", "large"}));
  if (t.fragmented) text += " split";
  if (t.has_tcp_options) text += " options";
  text += word(t.senders, {"", ", lone sender", ", some senders", ", crowd"});
  if (t.fixed_source_port) text += " fixed port";
  if (lead == Vector::kHttpRequest) {
    return text + fmt::format(", {} clients, {}{}", t.heavy_clients ? "heavy" : "light",
                              t.same_path ? "same path" : "varied paths",
                              t.above_baseline ? ", sudden" : "");
  }
  text += word(t.hosts, {"", ", one host", ", several hosts", ", whole network"});
  text += word(t.ports, {"", " one service", " few services", " all services"});
  return text + (t.repeats ? " repeatedly" : " once");
}

std::string describe(const Candidate& candidate) {
  const Effect& effect = candidate.effect;
  std::string_view harm = "unknown";
  if (effect.normal_removed) {
    harm = candidate.is_permitted() ? "some" : "heavy";
    if (*effect.normal_removed <= kHarmlessCollateral) harm = "none";
  }
  return fmt::format("{} stops {}, harm {}{};", kChoiceWords[static_cast<size_t>(candidate.choice)],
                     effect.attack_removed >= kUsefulShare ? "most" : "little", harm,
                     effect.locks_out ? " outage" : "");
}

}  // namespace

Prompt diagnosis_prompt(const Evidence& evidence) {
  Prompt prompt{describe(evidence), "\nKind:"};
  for (size_t index = 0; index < kDiagnosisCount; ++index) {
    prompt.options.push_back(words(static_cast<Diagnosis>(index)).option);
  }
  return prompt;
}

Prompt choice_prompt(const Evidence& evidence, Diagnosis diagnosis, const Plan& plan) {
  Prompt prompt = diagnosis_prompt(evidence);
  prompt.text += fmt::format("{};", words(diagnosis).option);
  prompt.options.clear();
  for (const Candidate& candidate : plan.candidates) {
    if (!candidate.rules.empty()) prompt.text += describe(candidate);
    prompt.options.push_back(kChoiceWords[static_cast<size_t>(candidate.choice)]);
  }
  prompt.text += " Action:";
  return prompt;
}

Prompt note_prompt(std::string_view note, std::string_view subject) {
  return {fmt::format("Note: {}", note),
          fmt::format("\nOn {}:", subject),
          {" nothing", " allow", " ask", " limit", " drop"},
          Matter::kNote};
}

Prompt consulting_prompt(Matter matter, std::string_view words, std::string_view subject) {
  Prompt prompt = note_prompt(words, subject);
  prompt.matter = matter;
  if (matter == Matter::kMove) {
    prompt.text = fmt::format("\nMay we {}?", subject);
    prompt.options = {" yes", " nothing", " ask", " never"};
  } else if (matter == Matter::kFault) {
    prompt.text = fmt::format("\nFault, {}:", subject);
    prompt.options = {" nothing", " fix", " ask", " tell", " allow"};
  } else if (matter == Matter::kFeedback) {
    prompt.stem = fmt::format("Feedback: {}", words);
    prompt.text = "\nNext time:";
  } else if (matter == Matter::kCause) {
    prompt.stem = fmt::format("Symptoms: {}", words);
    prompt.text = "\nCause:";
    prompt.options = {" loss",   " congestion", " size",     " receiver", " DNS",
                      " dead",   " flap",       " conflict", " down",     " latency",
                      " server", " client",     " nothing"};
  }
  return prompt;
}

}  // namespace ganglion::agent
