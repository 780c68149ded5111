#include "serve/dashboard/sources.h"

#include "base/embed.h"

GANGLION_EMBED(index_html, GANGLION_INDEX_HTML);
GANGLION_EMBED(style_css, GANGLION_STYLE_CSS);
GANGLION_EMBED(dom_js, GANGLION_DOM_JS);
GANGLION_EMBED(format_js, GANGLION_FORMAT_JS);
GANGLION_EMBED(chart_js, GANGLION_CHART_JS);
GANGLION_EMBED(timeline_js, GANGLION_TIMELINE_JS);
GANGLION_EMBED(report_js, GANGLION_REPORT_JS);
GANGLION_EMBED(agent_js, GANGLION_AGENT_JS);
GANGLION_EMBED(episodes_js, GANGLION_EPISODES_JS);
GANGLION_EMBED(actions_js, GANGLION_ACTIONS_JS);
GANGLION_EMBED(live_js, GANGLION_LIVE_JS);

namespace ganglion::serve::dashboard {
namespace {

std::string text_of(std::initializer_list<std::span<const uint8_t>> files) {
  std::string text;
  for (const std::span<const uint8_t> file : files) text.append(file.begin(), file.end());
  // A browser does the same before it checks a hash, and a checkout may have added them.
  std::erase(text, '\r');
  return text;
}

std::string shared_script() { return text_of({dom_js(), format_js(), chart_js(), timeline_js()}); }

}  // namespace

std::string markup() { return text_of({index_html()}); }
std::string style() { return text_of({style_css()}); }
std::string report_script() { return shared_script() + text_of({report_js()}); }

std::string live_script() {
  return shared_script() + text_of({agent_js(), episodes_js(), actions_js(), live_js()});
}

}  // namespace ganglion::serve::dashboard
