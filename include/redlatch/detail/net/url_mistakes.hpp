#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>

#include <redlatch/detail/net/endpoint.hpp>
#include <redlatch/detail/util/text.hpp>
#include <redlatch/error.hpp>

// Text that people give in place of a URL. If it were read as a URL, a password in it could go to
// the wrong host, go out without TLS, or appear in a message. So it is refused, and never quoted.
namespace redlatch::detail::net {

[[noreturn]] inline void bad_url(const std::string& cause) {
  throw error{errc::invalid_argument, "bad URL: " + cause};
}

inline bool is_one_of(std::string_view text, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, text) != names.end();
}

/// Refuses a command line, and a list of settings such as `host:6380,password=x,ssl=True`.
/// From `values` on, the text is a query of known options, whose values may hold almost anything.
inline void refuse_other_notations(std::string_view text, std::size_t values) {
  const std::string lower = lower_case(text);
  // In a value, the first three would put a password into a message, or send it without TLS.
  if (contains_any(lower, {" -a ", " --pass", " --tls"}) ||
      contains_any(std::string_view{lower}.substr(0, values), {"-cli ", " -h ", " -p ", " -u "})) {
    bad_url("this is a command line; give only a URL, as in rediss://user:password@host:port");
  }
  const std::size_t query = lower.find('?');
  for (const std::string_view name : {"password", "passwd", "pass", "pwd", "auth", "ssl", "tls"}) {
    for (auto at = lower.find(name, 1); at != std::string::npos; at = lower.find(name, at + 1)) {
      const std::size_t next = lower.find_first_not_of(' ', at + name.size());
      const char before = lower[at - 1];
      const bool separate = contains(",; \t\r\n", {&before, 1}) || (before == '&' && at < query) ||
                            (contains("#/", {&before, 1}) && at < values);
      if (separate && next != std::string::npos && lower[next] == '=') {
        bad_url(
            "this is a list of settings; write rediss://:password@host:port for TLS, or "
            "redis://:password@host:port without it");
      }
    }
  }
}

/// Refuses a login that is really the start of a URL with something before it or a mistyped scheme.
inline void refuse_misplaced_scheme(std::string_view login, bool after_scheme) {
  const std::string lower = lower_case(login);
  const std::string_view user = std::string_view{lower}.substr(0, lower.find(':'));
  bool has_scheme = contains_any(lower, {"+sentinel:", "+cluster:", "+redlock:"});
  // After a scheme, `redis:/x` may be a user and a password, and a password may hold `rediss`.
  for (const std::string name : {"redis", "valkey"}) {
    has_scheme = has_scheme || contains(lower, name + (after_scheme ? "://" : ":/")) ||
                 contains(lower, name + "s://");
    for (const char mark : std::string_view{":/\\+@?&=,;%[\" "}) {
      const std::size_t at = lower.find(name + 's' + mark);
      has_scheme = has_scheme || (after_scheme ? at == 0 : at != std::string::npos);
    }
  }
  const bool has_prefix =
      !after_scheme &&
      (contains_any(user, {"=", " ", "\t", "\n", "\"", "//"}) || user.starts_with("rediss") ||
       user.starts_with('\'') || lower.compare(user.size(), 3, "://") == 0);
  if (has_scheme || has_prefix) {
    bad_url(
        "it must be one URL that starts with its scheme, as in rediss://user:password@host, with "
        "no name, quotes or command before it");
  }
}

/// Whether a login, which ends at the last `@`, seems to hold earlier hosts of a list, as in
/// `:a@h1,:b@h2`. With `one_host_left`, that is the only reading that makes sense.
inline bool holds_hosts(std::string_view login, bool one_host_left) {
  for (auto comma = login.find(','); comma != std::string_view::npos;
       comma = login.find(',', comma + 1)) {
    const std::size_t at = login.rfind('@', comma);
    const std::string_view host = login.substr(0, comma).substr(at + 1);
    const std::size_t colon = host.rfind(':');
    const bool has_port =
        colon != std::string_view::npos && colon != 0 && parse_port(host.substr(colon + 1)) != 0;
    const bool starts_entry = at != std::string_view::npos || colon == std::string_view::npos;
    const bool login_follows = contains(login.substr(comma), ":");
    if ((is_host(host) || host.starts_with('[')) &&
        (has_port || (starts_entry && (login_follows || one_host_left)))) {
      return true;
    }
  }
  return false;
}

/// How to write what another client's query option means. Empty if the name is not such an option.
inline std::string_view our_spelling(std::string_view option) {
  struct spelling {
    std::string_view theirs;  // Lower case, without `_` and `-`, each between spaces.
    std::string_view ours;
  };
  std::string name = " " + lower_case(option) + " ";
  std::erase_if(name, [](char each) { return each == '_' || each == '-'; });
  for (const spelling& each : std::initializer_list<spelling>{
           {" ssl tls secure ", "for TLS, use the scheme rediss://"},
           {" sslcertreqs sslcheckhostname skipverify insecure insecureskipverify verifypeer "
            "rejectunauthorized sslverify tlsverify ",
            "write verify=false to accept any certificate, or leave it out"},
           {" sslcacerts sslcafile cacert cafile tlscacert ", "write ca_file"},
           {" sslcapath cacertdir ", "write ca_path"},
           {" sslcertfile cert tlscert ", "write cert_file"},
           {" sslkeyfile key tlskey ", "write key_file"},
           {" sni sslhost servername ", "write server_name"},
           {" password pass auth user username ", "write the login as redis://user:password@host"},
           {" database defaultdatabase ", "write db"},
           {" timeout sockettimeout readtimeout writetimeout synctimeout commandtimeout ",
            "write io_timeout, with a unit, as in 2s"},
           {" socketconnecttimeout dialtimeout connecttimeout ",
            "write connect_timeout, with a unit, as in 2s"},
           {" mastername sentinelmasterid servicename ",
            "write the master's name as redis+sentinel://host:26379/name"},
           {" sentinelusername ", "write sentinel_user"},
           {" sentinelpassword ", "write sentinel_password"},
           {" prefix keyprefix ", "write key_prefix"}}) {
    if (!contains(option, " ") && contains(each.theirs, name)) {
      return each.ours;
    }
  }
  return {};
}

}  // namespace redlatch::detail::net
