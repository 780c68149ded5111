#include "cli/operate/agent_client.h"

namespace ganglion::cli::feedback_command {
namespace {

struct Options {
  int64_t episode = 0;
  std::string verdict;
  std::string kind;
  std::string remedy;
  std::string comment;
  AgentClient client;
};

Status send(const Options& options) {
  const JsonObject request = JsonObject()
                                 .add("episode", options.episode)
                                 .add("verdict", options.verdict)
                                 .add("kind", options.kind)
                                 .add("remedy", options.remedy)
                                 .add("comment", options.comment);
  return options.client.print("feedback", request, [&](const serve::Fields& /*reply*/) {
    print_line(fmt::format("Episode {} is remembered as {}.", options.episode, options.verdict));
  });
}

const Registration kFeedback([] {
  const auto options = std::make_shared<Options>();
  Command command{
      "feedback",
      "Tell the agent whether a decision was right",
      {{"EPISODE", "Its number, from `status` or `episodes`", &options->episode, true, 1},
       {"VERDICT", "right or wrong; wrong also lifts its rules", &options->verdict, true},
       {"--kind", "What it really was, such as benign_surge", &options->kind},
       {"--remedy", "What should have been done, such as rate_limit", &options->remedy},
       {"--comment", "Why, in plain language", &options->comment}},
      [options] { return send(*options); }};
  options->client.declare(command.options);
  return command;
});

}  // namespace
}  // namespace ganglion::cli::feedback_command
