#include <redlatch/core.hpp>

int main() {
  const redlatch::lease empty;
  return empty.stop_token().stop_requested() ? 0 : 1;
}
