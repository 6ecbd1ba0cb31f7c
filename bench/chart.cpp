#include <algorithm>
#include <iterator>

#include "results.hpp"

namespace bench {
namespace {

constexpr int bars_start = 440;
constexpr int row_height = 24;
constexpr int bars_width = 320;

void label(std::ostream& out, double x, int y, const char* anchor, const std::string& text) {
  out << "<text x='" << x << "' y='" << y << "' text-anchor='" << anchor << "'>" << text
      << "</text>\n";
}

void box(std::ostream& out, double x, int y, double width, int height, const char* colour) {
  out << "<rect x='" << x << "' y='" << y << "' width='" << width << "' height='" << height
      << "' fill='" << colour << "'/>\n";
}

}  // namespace

void draw_chart(std::ostream& out, const std::vector<result>& rows) {
  std::vector<result> ratios;
  std::ranges::copy_if(rows, std::back_inserter(ratios), [](const result& row) {
    return row.baseline && row.goal.bound != target::kind::none;
  });
  double largest = 1;
  for (const result& row : ratios) {
    largest = std::max({largest, row.figure(), row.goal.limit});
  }
  const double scale = bars_width / largest;
  const int width = bars_start + bars_width + 130;
  const int height = row_height * (static_cast<int>(ratios.size()) + 2);

  out << "<svg xmlns='http://www.w3.org/2000/svg' width='" << width << "' height='" << height
      << "' font-family='sans-serif' font-size='13'>\n";
  box(out, 0, 0, width, height, "white");
  label(out, width / 2.0, 18, "middle",
        "Each bar is a ratio to its baseline. The black mark is its target.");
  int top = row_height + 8;
  for (const result& row : ratios) {
    const bool ceiling = row.goal.bound == target::kind::at_most;
    label(out, bars_start - 8, top + 13, "end", row.work);
    box(out, bars_start, top, row.figure() * scale, 16, row.met() ? "#4c78a8" : "#e45756");
    box(out, bars_start + (row.goal.limit * scale) - 1, top - 2, 2, 20, "black");
    label(out, bars_start + bars_width + 10, top + 13, "start",
          rounded(row.figure()) + (ceiling ? "× (≤ " : "× (≥ ") + rounded(row.goal.limit) + ")");
    top += row_height;
  }
  out << "</svg>\n";
}

}  // namespace bench
