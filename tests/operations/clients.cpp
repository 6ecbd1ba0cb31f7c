#include "clients.hpp"

#include <redlatch/client.hpp>

namespace redlatch::test {

client connect(const std::string& url, client_options options) {
  return client{url, std::move(options)};
}

std::string documented(const std::string& page, const std::string& language) {
  const std::string text = read_file(REDLATCH_DOCS "/" + page);
  const std::string rest =
      text.substr(text.find("```" + language + '\n')).substr(language.size() + 4);
  return rest.substr(0, rest.find("```"));
}

}  // namespace redlatch::test
