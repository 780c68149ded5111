#include "agent/evaluate/lessons.h"

#include <map>

#include "agent/notes/relevance.h"
#include "agent/reason/training_case.h"
#include "agent/troubleshoot/fault_cases.h"
#include "base/text.h"

namespace ganglion::agent {
namespace {

// The questions on one staged note.
class Lesson {
 public:
  Lesson(const JobNote& note, Matter matter, Random& random)
      : note_(note), matter_(matter), random_(random), stage_(note, matter, random) {}

  Result<std::string> write() {
    GANGLION_ASSIGN(notes_, parse_notes(stage_.text() + "\n" + stage_.definitions()));
    if (notes_.empty()) return std::string();
    ask(true, false);
    if (!note_.is_general) ask(false, false);
    if (stage_.has_mirror() && random_.chance(note_.has_two_sides || note_.has("{rest}") ? 1 : 0.3))
      ask(true, true);
    ask_on_other_jobs();
    std::string lines;
    for (const auto& [stem, questions] : by_stem_) lines += case_line(name(matter_), questions);
    return lines;
  }

 private:
  void add(Prompt prompt, size_t answer) {
    std::vector<Answered>& questions = by_stem_[prompt.stem];
    if (std::none_of(questions.begin(), questions.end(),
                     [&](const Answered& other) { return other.prompt.text == prompt.text; })) {
      questions.push_back({name(prompt.matter), std::move(prompt), answer});
    }
  }

  void add(Matter matter, size_t topic, bool mirrored, size_t answer) {
    const auto kind = static_cast<SteeringMove::Kind>(topic);
    const bool is_move = matter == Matter::kMove;
    const NoteScope scope = is_move ? scope_of(stage_.move(kind, mirrored), stage_.congestion())
                                    : scope_of(stage_.fault(mirrored));
    const std::string_view subject =
        is_move ? subject_of(kind) : words(static_cast<Fault>(topic)).subject;
    for (const ScopedNote& scoped : notes_on(scope, notes_)) {
      const bool is_definition = scoped.note != notes_.data();
      if (is_definition && !random_.chance(0.05)) continue;
      add(consulting_prompt(matter, scoped.wording, subject),
          is_definition ? silence_on(matter) : answer);
    }
  }

  void ask(bool inside, bool mirrored) {
    const size_t topic = draw_topic(note_, matter_, inside, random_);
    if (const auto meaning = stage_.meaning(topic, mirrored))
      add(matter_, topic, mirrored, *meaning);
  }

  // One file holds the notes of all jobs, so each must learn to pass over the others'.
  void ask_on_other_jobs() {
    if (note_.is_general || note_.otherwise.value_or(silence_on(matter_)) != silence_on(matter_))
      return;
    const bool is_move = matter_ == Matter::kMove;
    if (is_move && !note_.topics[SteeringMove::kReroute] && random_.chance(0.2))
      add(Matter::kFault, random_.below(kFaultCount - 1), false, silence_on(Matter::kFault));
    if (!is_move && note_.meaning == static_cast<size_t>(Handling::kQuiet) &&
        !note_.topics[static_cast<size_t>(Fault::kFullBottleneck)] && random_.chance(0.3)) {
      add(Matter::kMove, random_.below(3), false, silence_on(Matter::kMove));
    }
    // Words on slowing a host that they name may well hold for an attack on it too.
    const bool may_hold =
        is_move && note_.topics[SteeringMove::kShape] && !notes_.front().mentions.empty();
    if (may_hold || !random_.chance(0.3)) return;
    add(note_prompt(wording_for(notes_.front(), [](const Mention&) { return Party::kHost; }),
                    random_.pick({"SYN flood", "UDP flood", "NTP amplification", "ICMP flood",
                                  "HTTP flood", "port scan", "SNMP amplification"})),
        static_cast<size_t>(Reading::kNothing));
  }

  const JobNote& note_;
  Matter matter_;
  Random& random_;
  Stage stage_;
  std::vector<Note> notes_;
  std::map<std::string, std::vector<Answered>> by_stem_;
};

std::string lone_lesson(Matter matter, std::string_view words, size_t answer) {
  const Answered answered{name(matter), consulting_prompt(matter, words, {}), answer};
  return case_line(name(matter), {&answered, 1});
}

}  // namespace

Result<std::string> note_lessons(std::span<const JobNote> notes, Matter matter, size_t rounds,
                                 uint64_t seed) {
  Random random(seed);
  std::string lines;
  for (size_t index = 0; index < rounds * notes.size(); ++index) {
    const JobNote& note = notes[index % notes.size()];
    const auto lesson = Lesson(note, matter, random).write();
    GANGLION_TRY(lesson.status().within(fmt::format("the note \"{}\"", printable(note.text))));
    lines += *lesson;
  }
  return lines;
}

std::string feedback_lessons(std::span<const LabelledNote> comments, size_t rounds) {
  std::string lines;
  for (size_t index = 0; index < rounds * comments.size(); ++index) {
    const LabelledNote& comment = comments[index % comments.size()];
    const std::string wording =
        feedback_wording(filled_in(comment.text, "{host}", "10.0.0.1"), kStageUnixNs);
    if (!wording.empty())
      lines += lone_lesson(Matter::kFeedback, wording, static_cast<size_t>(comment.meaning));
  }
  return lines;
}

std::string cause_lessons(size_t count, uint64_t seed) {
  Random random(seed);
  std::string lines;
  while (count > 0) {
    const FaultCase fault = make_fault_case(random.next());
    const bool is_clear = likeliest<Fault>(rank_by_rule(fault.symptoms)).probability >= kClearCause;
    if (is_clear && !random.chance(0.15)) continue;
    lines += lone_lesson(Matter::kCause, symptom_words(fault.symptoms),
                         static_cast<size_t>(fault.truth));
    --count;
  }
  return lines;
}

}  // namespace ganglion::agent
