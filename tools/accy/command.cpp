// Reads the command line. Case and stray spaces do not matter, and a mistake is answered with the valid choices.
#include "command.hpp"

#include <algorithm>

#include <CLI/CLI.hpp>

#include "jit/text.hpp"
#include "jit/wording.hpp"
#include "ladder.hpp"

namespace accy::command {
namespace {

constexpr const char* footer =
    "Exit status: 0 on success, 1 if a result disagrees, 2 for a mistake in the command or a variable, and 3 for any "
    "other failure.";

/// Throws for the first word that the innermost subcommand did not take, or if a further subcommand is needed.
void refuse_leftovers(CLI::App& root) {
  CLI::App* app = &root;
  std::string path = "accy";
  for (; app->remaining().empty() && !app->get_subcommands().empty(); path += " " + app->get_name())
    app = app->get_subcommands().front();
  std::vector<std::string> commands;
  for (const CLI::App* inner : app->get_subcommands({})) commands.push_back(inner->get_name());
  if (app->remaining().empty()) {
    if (commands.empty()) return;
    detail::fail(ErrorCode::invalid_argument, "`", path, "` needs a command. ",
                 detail::advice("", "commands", commands));
  }

  const std::string word = app->remaining().front();
  std::vector<std::string> flags;
  for (const CLI::Option* option : app->get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  const bool is_command = !word.starts_with('-') && !commands.empty();
  detail::fail(ErrorCode::invalid_argument, "`", path, "` does not take \"", detail::printable(word), "\". ",
               is_command ? detail::advice(word, "commands", commands)
                          : detail::advice(word.substr(0, word.find('=')), "flags", flags));
}

}  // namespace

Status run(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& errors) {
  CLI::App app("Shows and judges this machine's devices, and looks after accy's cache.", "accy");
  app.ignore_case()->allow_extras()->require_subcommand(0, 1)->footer(footer);
  app.option_defaults()->ignore_case();
  app.set_help_flag("-h,--help", "Print this help")->ignore_case();
  app.set_version_flag("--version", "accy " ACCY_VERSION, "Print the version");

  Output output{out};
  const auto add_json = [&](CLI::App& command) { command.add_flag("--json", output.json, "Print the result as JSON"); };
  const auto add_command = [&](CLI::App& parent, const char* name, const char* description) {
    CLI::App* command = parent.add_subcommand(name, description);
    command->get_help_ptr()->ignore_case();
    add_json(*command);
    return command;
  };
  add_json(app);
  CLI::App* devices = add_command(app, "devices", "List each device's profile, and why any back end is missing");

  JudgeRequest request;
  CLI::App* judge = add_command(app, "judge", "Time and check a ladder of kernels on every device");
  const auto add_list = [&](const char* flag, std::vector<std::string>& list, const std::string& description) {
    judge->add_option(flag, list, description)->delimiter(',')->type_name("LIST");
  };
  add_list("--device", request.devices, "Only these devices, as `accy devices` names them");
  add_list("--kernel", request.kernels, "Only these of " + CLI::detail::join(kernel_names(), ", "));
  add_list("--dtype", request.dtypes, "Only these of " + CLI::detail::join(dtype_names(), ", "));
  add_list("--size", request.sizes, "Only these of " + CLI::detail::join(size_names(), ", "));
  judge->add_option("--html", request.html, "Also write a page with a roofline and speed against size")
      ->type_name("FILE");

  bool with_records = false;
  bool replace = false;
  std::string path;
  CLI::App* cache = add_command(app, "cache", "Look into, clear, export or import the cache");
  CLI::App* info = add_command(*cache, "info", "Say where the cache is and what it holds");
  CLI::App* clear = add_command(*cache, "clear", "Delete compiled code, and keep tuning records and measurements");
  clear->add_flag("--records", with_records, "Delete those too");
  CLI::App* send = add_command(*cache, "export", "Write all tuning records and measurements to one file");
  CLI::App* take = add_command(*cache, "import", "Add the records of such a file");
  for (CLI::App* command : {send, take}) command->add_option("FILE", path, "A JSON file")->required()->type_name("");
  take->add_flag("--replace", replace, "Replace records that the cache already has");

  try {
    std::vector<std::string> words;
    for (auto word = arguments.rbegin(); word != arguments.rend(); ++word) {
      if (!detail::trimmed(*word).empty()) words.emplace_back(detail::trimmed(*word));
    }
    app.parse(words);
    refuse_leftovers(app);
    Status status = Status::success;
    if (devices->parsed()) show_devices(output);
    if (judge->parsed()) status = judge_ladder(request, output);
    if (info->parsed()) show_cache(output);
    if (clear->parsed()) clear_cache(with_records, output);
    if (send->parsed()) export_cache(path, output);
    if (take->parsed()) import_cache(path, replace, output);
    if (!out.flush()) detail::fail(ErrorCode::io, "cannot write to standard output");
    return status;
  } catch (const CLI::Success& request_for_help) {
    app.exit(request_for_help, out, errors);
    return Status::success;
  } catch (const CLI::ParseError& mistake) {
    errors << "accy: " << detail::printable(mistake.what()) << ". --help lists the arguments\n";
    return Status::usage;
  } catch (const std::exception& failure) {
    errors << "accy: " << detail::printable(failure.what()) << '\n';
    const auto* error = dynamic_cast<const Error*>(&failure);
    return error != nullptr && error->code() == ErrorCode::invalid_argument ? Status::usage : Status::failure;
  }
}

}  // namespace accy::command
