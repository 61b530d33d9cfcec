/* A plugin that links a library. */

#include <tenon/abi.h>

TENON_MANIFEST("dependent", "1.0.0", "");

int dependency_status(void);

TenonStatus tenon_plugin_entry(const TenonHost* host, TenonPluginCall* call) {
  (void)host;
  (void)call;
  return dependency_status();
}
