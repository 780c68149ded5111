#include "study/trial.h"

#include "base/json_text.h"
#include "study/scenarios.h"

namespace ganglion::study {

std::string Trial::json() const {
  JsonObject measured;
  for (const auto& [name, value] : figures) measured.add(name, value);
  return JsonObject()
      .add("model", model)
      .add("target", target)
      .add("repetition", round.repetition)
      .add("traffic", round.has_traffic)
      .add("scenario", scenario_of(round.repetition).name)
      .add("sitting", sitting)
      .add("fresh", is_fresh)
      .add("figures", measured)
      .add("answer", answer)
      .str();
}

}  // namespace ganglion::study
