#pragma once

#include "base/json_text.h"

namespace ganglion::serve::dashboard {

// One HTML document that needs nothing else.
struct Page {
  std::string html;
  std::string policy;  // Its Content-Security-Policy, which it also holds itself.
};

// It asks the agent that served it.
Page live_page();
// It shows `report`, whatever text that holds, and can reach no address. page/report.js reads it.
Page report_page(JsonObject report);

}  // namespace ganglion::serve::dashboard
