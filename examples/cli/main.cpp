// The redlatch command. docs/command-line.md is its manual.

#include <algorithm>
#include <iostream>
#include <string>

#include <redlatch/redlatch.hpp>

#include "arguments.hpp"
#include "output.hpp"
#include "run.hpp"

namespace cli {
namespace {

outcome outcome_of(const redlatch::error& problem) {
  using redlatch::errc;
  switch (static_cast<errc>(problem.code().value())) {
    case errc::invalid_argument:
      return bad_usage;
    case errc::wrong_type:
      return wrong_type;
    case errc::unavailable:
      return unavailable;
    case errc::lease_lost:
      return lost;
    case errc::authentication:
    case errc::permission:
    case errc::tls:
      return denied;
    default:
      return other_error;
  }
}

std::string answer(const arguments& given) {
  if (given.action == verb::help) {
    return std::string{help()};
  }
  if (given.action == verb::version) {
    return "redlatch " REDLATCH_CLI_VERSION "\n";
  }
  const redlatch::client client{given.url};
  if (given.action == verb::inspect) {
    return show_lock(client.inspect(given.name), given.json);
  }
  if (given.action == verb::list) {
    return show_locks(client.list(given.name), given.json);
  }
  if (given.action == verb::force_unlock) {
    return show_unlock(given.name, client.force_unlock(given.name), given.json);
  }
  const auto mode = given.remove ? redlatch::sweep_mode::remove : redlatch::sweep_mode::report;
  return show_sweep(client.sweep(given.name, mode), given.remove, given.json);
}

// Without a limit to the wait, a mistyped URL would hang for ever.
redlatch::client_options options_for_run(const arguments& given) {
  redlatch::client_options options;
  if (given.wait.count() > 0 && given.wait <= redlatch::max_ttl) {
    options.wait_for_server = true;
    options.outage_timeout = std::max(options.outage_timeout, given.wait);
  }
  return options;
}

void print(const std::string& text) {
  if (!(std::cout << text << std::flush)) {
    throw failure{other_error, "cannot write to standard output"};
  }
}

int perform(const arguments& given) {
  if (given.action == verb::run) {
    const signal_queue signals;
    const redlatch::client client{given.url, options_for_run(given)};
    return run(client, given, signals);
  }
  if (given.action == verb::check) {
    const auto findings = redlatch::client{given.url}.check();
    print(show_findings(findings, given.json));
    const bool broken =
        std::ranges::count(findings, redlatch::severity::error, &redlatch::finding::severity) > 0;
    return broken ? unsafe.status : 0;
  }
  print(answer(given));
  return 0;
}

int fail(outcome how, const std::exception& problem, bool json) {
  std::cerr << show_error(how.name, problem.what(), json);
  return how.status;
}

}  // namespace
}  // namespace cli

int main(int argc, char** argv) {
  cli::arguments given;
  try {
    cli::parse({argv + std::min(argc, 1), argv + argc}, given);
    return cli::perform(given);
  } catch (const cli::failure& problem) {
    return cli::fail(problem.how(), problem, given.json);
  } catch (const redlatch::error& problem) {
    return cli::fail(cli::outcome_of(problem), problem, given.json);
  } catch (const std::exception& problem) {
    return cli::fail(cli::other_error, problem, given.json);
  }
}
