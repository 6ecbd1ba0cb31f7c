#include "arguments.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <utility>

namespace cli {
namespace {

[[noreturn]] void reject(const std::string& problem) {
  throw failure{bad_usage, problem + "; see redlatch --help"};
}

/// A word for a message, unless it may hold a password.
std::string shown(const std::string& word) {
  return word.find_first_of("@:= ") == std::string::npos ? "'" + word + "'" : "(not shown)";
}

std::chrono::milliseconds to_duration(const std::string& option, const std::string& value) {
  constexpr std::array<std::pair<std::string_view, double>, 6> units{
      {{"", 1e3}, {"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}}};
  // Not from_chars: libc++ has none for a double before version 20.
  const std::string digits = value.substr(0, value.find_first_not_of("0123456789."));
  char* end = nullptr;
  const double number = std::strtod(digits.c_str(), &end);
  for (const auto& [unit, factor] : units) {
    if (!digits.empty() && *end == 0 && unit == value.substr(digits.size()) &&
        number * factor <= static_cast<double>(redlatch::max_ttl.count())) {
      return std::chrono::milliseconds{std::llround(number * factor)};
    }
  }
  reject(option + " needs a duration of at most 365d, such as 500ms or 30s, not " + shown(value));
}

int to_number(const std::string& option, const std::string& value, int least, int most) {
  int number = 0;
  const char* end = value.data() + value.size();
  const auto read = std::from_chars(value.data(), end, number);
  if (read.ec != std::errc{} || read.ptr != end || number < least || number > most) {
    reject(option + " needs a number from " + std::to_string(least) + " to " +
           std::to_string(most) + ", not " + shown(value));
  }
  return number;
}

std::string unescape(std::string_view name) {
  std::string bytes;
  while (!name.empty()) {
    auto byte = static_cast<unsigned char>(name.front());
    const bool escape = byte == '\\';
    if (escape && (name.size() < 4 || name[1] != 'x' ||
                   std::from_chars(&name[2], &name[2] + 2, byte, 16).ptr != &name[2] + 2)) {
      reject("with --escaped, a backslash must start \\xHH");
    }
    bytes += static_cast<char>(byte);
    name.remove_prefix(escape ? 4 : 1);
  }
  return bytes;
}

verb to_verb(const std::string& word) {
  constexpr std::array<std::pair<std::string_view, verb>, 7> verbs{
      {{"help", verb::help},
       {"run", verb::run},
       {"inspect", verb::inspect},
       {"list", verb::list},
       {"force-unlock", verb::force_unlock},
       {"sweep", verb::sweep},
       {"check", verb::check}}};
  for (const auto& [name, action] : verbs) {
    if (name == word) {
      return action;
    }
  }
  reject("unknown command " + shown(word));
}

class parser {
 public:
  parser(const std::vector<std::string>& words, arguments& into) : words_{words}, into_{into} {}

  void parse() {
    while (next_ < words_.size() && words_[next_] != "--") {
      const std::string& word = words_[next_++];
      if (word == "-h" || word == "--help" || word == "--version") {
        into_.action = word == "--version" ? verb::version : verb::help;
        return;
      }
      if (word.size() > 1 && word.front() == '-') {
        take_option(word);
      } else {
        operands_.push_back(word);
      }
    }
    if (operands_.empty()) {
      reject("no command given");
    }
    into_.action = to_verb(operands_.front());
    if (into_.action != verb::help) {
      take_operands();
      check();
    }
  }

 private:
  void take_option(const std::string& word) {
    option_ = word.substr(0, word.find('='));
    attached_.reset();
    if (option_.size() < word.size()) {
      attached_ = word.substr(option_.size() + 1);
    }
    if (option_ == "--url") {
      url_ = value();
    } else if (option_ == "--json") {
      into_.json = true;
    } else if (option_ == "--escaped") {
      into_.escaped = true;
    } else if (option_ == "--remove") {
      into_.remove = true;
    } else {
      take_run_option();
      run_option_ = option_;
    }
    if (attached_) {
      reject(option_ + " takes no value");
    }
  }

  void take_run_option() {
    if (option_ == "--wait" || option_ == "-w") {
      into_.wait = to_duration(option_, value());
    } else if (option_ == "--no-wait" || option_ == "-n") {
      into_.wait = {};
    } else if (option_ == "--once") {
      into_.once = to_duration(option_, value());
    } else if (option_ == "--ttl") {
      into_.lock.ttl = to_duration(option_, value());
    } else if (option_ == "--min-hold") {
      into_.lock.min_hold = to_duration(option_, value());
    } else if (option_ == "--max-hold") {
      into_.lock.max_hold = to_duration(option_, value());
    } else if (option_ == "--grace") {
      into_.grace = to_duration(option_, value());
    } else if (option_ == "--busy-status" || option_ == "-E") {
      into_.busy_status = to_number(option_, value(), 0, 255);
    } else if (option_ == "--permits") {
      into_.permits = to_number(option_, value(), 1, redlatch::max_permits);
    } else if (option_ == "--read" || option_ == "--write") {
      into_.side = option_ == "--read" ? lock_side::read : lock_side::write;
    } else {
      // The rest of a short option may be its value, as in redis-cli's -aPASSWORD.
      reject("unknown option " + shown(option_.starts_with("--") ? option_ : option_.substr(0, 2)));
    }
  }

  std::string value() {
    if (auto given = std::exchange(attached_, std::nullopt)) {
      return *given;
    }
    if (next_ == words_.size() || words_[next_] == "--") {
      reject(option_ + " needs a value");
    }
    return words_[next_++];
  }

  void take_operands() {
    auto& rest = into_.action == verb::run ? into_.command : operands_;
    for (std::size_t index = next_ + 1; index < words_.size(); ++index) {
      rest.push_back(words_[index]);
    }
    if (into_.action == verb::run && (operands_.size() != 2 || into_.command.empty())) {
      reject("run needs NAME -- COMMAND");
    }
    if (const std::size_t most = into_.action == verb::check ? 1 : 2; operands_.size() > most) {
      reject("unexpected argument " + shown(operands_[most]));
    }
    if (operands_.size() == 2) {
      into_.name = into_.escaped ? unescape(operands_[1]) : operands_[1];
    } else if (into_.action != verb::list && into_.action != verb::check) {
      reject(operands_[0] + (into_.action == verb::sweep ? " needs a prefix" : " needs a name"));
    }
  }

  void check() {
    if (into_.action != verb::run && !run_option_.empty()) {
      reject(run_option_ + " is only for run");
    }
    if (into_.action != verb::sweep && into_.remove) {
      reject("--remove is only for sweep");
    }
    if (into_.permits && into_.side != lock_side::plain) {
      reject("--permits does not go with --read or --write");
    }
    if (into_.once && into_.once->count() == 0) {
      reject("--once needs a time of at least 1ms");
    }
    // With a default, each machine that lacks the setting would lock on a server of its own.
    const char* inherited = ::secure_getenv("REDIS_URL");
    into_.url = url_.value_or(inherited != nullptr ? inherited : "");
    if (into_.url.empty()) {
      reject("no server given: use --url or set REDIS_URL");
    }
  }

  const std::vector<std::string>& words_;
  arguments& into_;
  std::size_t next_ = 0;
  std::vector<std::string> operands_;
  std::string option_;
  std::optional<std::string> attached_;
  std::optional<std::string> url_;
  std::string run_option_;
};

}  // namespace

void parse(const std::vector<std::string>& words, arguments& into) { parser{words, into}.parse(); }

std::string_view help() {
  return R"(Usage: redlatch run [OPTION...] NAME -- COMMAND [ARGUMENT...]
       redlatch inspect NAME
       redlatch list [PREFIX]
       redlatch force-unlock NAME
       redlatch sweep [--remove] PREFIX
       redlatch check

Commands:
  run           hold a lock while COMMAND runs, and end COMMAND if the lock is lost
  inspect       show a lock's kind, owners, time left and waiters
  list          show the held locks whose names start with PREFIX
  force-unlock  take a lock from its holders and wake its waiters
  sweep         show the locks that have no expiry; --remove deletes them
  check         show what about the deployment breaks or weakens a promise

Options:
      --url URL          the deployment (default: $REDIS_URL)
      --json             print results and errors as JSON
      --escaped          read \xHH in NAME or PREFIX, as this program prints it
  -h, --help             show this text
      --version          show the version

Options of run (a TIME is like 500ms, 30s, 5m, 2h or 1d; a bare number is seconds):
  -w, --wait TIME        give up after this long (default: never); until then, also wait
                         for a server that has not started
  -n, --no-wait          give up at once
  -E, --busy-status N    the exit status on giving up (default: 75)
      --once TIME        do nothing if a command under NAME has succeeded within TIME
      --ttl TIME         how long the lock outlives a dead holder (default: 30s)
      --min-hold TIME    keep the lock taken at least this long
      --max-hold TIME    stop renewing after this long
      --grace TIME       from SIGTERM to SIGKILL when the lock is lost (default: 2s)
      --read, --write    take one side of a read-write lock
      --permits N        take one permit of a semaphore of N

COMMAND gets REDLATCH_NAME, REDLATCH_TOKEN and, if the hold has a fence, REDLATCH_FENCE.
With --once it also gets REDLATCH_ATTEMPT.

Exit status: that of COMMAND, or 128 + its signal; otherwise
  64 bad usage    65 wrong type    69 unavailable    70 other error    75 busy
  76 lock lost    77 denied        78 check found an error
  126 cannot execute COMMAND       127 no such COMMAND
)";
}

}  // namespace cli
