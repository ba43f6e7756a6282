#include "tools/cli/debug_commands.h"

#include "tools/inspect/command.h"
#include "tools/status/command.h"

namespace weir {
namespace {

void add_dir(CLI::App& command, FabricDir& dir) {
  dir = FabricDir::from_environment();
  add_parsed(command, "--dir", "DIR", dir.path, as_text, "The fabric's folder; default $WEIR_DIR");
}

void add_capture_file(CLI::App& command, Path& capture, std::vector<Path>& keys) {
  add_parsed(command, "CAPTURE", "", capture, as_text, "A pcap or pcapng file, plain or in gzip")->required();
  command.add_option("--key", keys, "A tenant's key file, for an encrypted run; may be repeated")->type_name("FILE")->allow_extra_args(false);
}

Subcommand add_status(CLI::App& app) {
  const auto dir = std::make_shared<FabricDir>();
  CLI::App& status = *app.add_subcommand("status", "Show counters, jobs, and who waits for whom");
  add_dir(status, *dir);
  const CLI::Option* const json = status.add_flag("--json")->description("For programs");
  status.footer("Example:\n  weir status --dir /tmp/fabric");
  return {&status, [=] { return show_status(*dir, json->count() > 0); }};
}

Subcommand add_inspect(CLI::App& app) {
  const auto options = std::make_shared<InspectOptions>();
  CLI::App& inspect = *app.add_subcommand("inspect", "Show what a capture holds, and who waits for whom");
  add_capture_file(inspect, options->capture, options->keys);
  add_parsed(inspect, "--tenant", "T", options->tenant, as_text, "The key's tenant, if the capture does not say");
  add_parsed(inspect, "--udp-port", "N", options->udp_port, whole_number<uint16_t>(1, UINT16_MAX), "Default: the capture's own, or 4791");
  inspect.add_flag("--json", options->as_json, "For programs");
  inspect.footer("Example:\n  weir inspect run.pcapng");
  return {&inspect, [=] { return inspect_capture(*options); }};
}

}  // namespace

std::vector<Subcommand> add_debug_commands(CLI::App& app) {
  return {add_status(app), add_inspect(app)};
}

}  // namespace weir
