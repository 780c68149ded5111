#include "base/text.h"
#include "cli/operate/agent_client.h"

namespace ganglion::cli::ask_command {
namespace {

struct Options {
  std::vector<std::string> words;
  AgentClient client;
};

void show(const serve::Fields& reply) {
  const std::string answer = reply.text("answer");
  for (size_t start = 0; start < answer.size();) {
    const std::string line = answer.substr(start, answer.find('\n', start) - start);
    start += line.size() + 1;
    print_line(line);
  }
}

const Registration kAsk([] {
  const auto options = std::make_shared<Options>();
  Command command{"ask",
                  "Ask the agent why, and get an answer from its memory",
                  {{"QUESTION", "Such as \"why is 10.0.0.5 limited?\"", &options->words, true}},
                  [options] {
                    return options->client.print(
                        "ask", JsonObject().add("question", joined(options->words, " ")), show);
                  }};
  options->client.declare(command.options);
  return command;
});

}  // namespace
}  // namespace ganglion::cli::ask_command
